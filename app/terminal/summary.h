// The table that closes a command over several fusions: a row for each, and geometric means.
#pragma once

#include "app/text/page.h"
#include "engine/report/report.h"

namespace fuselens {

class Summary {
public:
    void add(const std::string& workload, const FusionReport& fusion, bool failed);
    void addFailure(const std::string& workload) { m_rows.push_back({.workload = workload, .failed = true}); }

    size_t size() const { return m_rows.size(); }
    /// The means cover only the workloads that are right and that every compiler ran, so that they compare.
    Table table() const;

private:
    struct Row {
        std::string workload;
        bool failed = false;
        std::optional<int64_t> bytes;
        std::optional<int> launches;
        std::optional<Verdict> verdict;
        std::map<std::string, double> timesUs;
    };

    /// Lists the timing keys that any row has.
    std::vector<std::string> timingKeys() const;
    void addMeans(Table& table) const;

    std::vector<Row> m_rows;
};

} // namespace fuselens
