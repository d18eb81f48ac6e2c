#include "views/model/shown_fusion.h"

#include "engine/report/statistics.h"
#include "views/model/text.h"

namespace fuselens {
namespace {

const FusionReport noFusion;

} // namespace

ShownFusion::ShownFusion(std::shared_ptr<const Report> report, int index)
    : m_report(std::move(report)),
      m_fusion(index >= 0 && index < m_report->fusions.size() ? &m_report->fusions[index] : &noFusion),
      m_segmentsOfOp(m_fusion->ops.size()), m_writers(m_fusion->ops.size(), -1),
      m_segmentUs(m_fusion->segments.size()) {
    const std::vector<SegmentReport>& segments = m_fusion->segments;
    for (int segment = 0; segment < segments.size(); ++segment) {
        for (const int op : segments[segment].ops)
            m_segmentsOfOp[op].push_back(segment);
        for (const int op : segments[segment].writes)
            m_writers[op] = segment;
    }
    for (int segment = 0; segment < segments.size(); ++segment)
        for (const int op : segments[segment].reads)
            if (std::vector<int>& users = m_segmentsOfOp[op];
                m_writers[op] < 0 && (users.empty() || users.back() < segment))
                users.push_back(segment);

    // As `fuselens::segmentUs`, but for all segments in one pass.
    if (const auto own = m_fusion->timings.find("fuselens"); own != m_fusion->timings.end())
        for (const ActivityTiming& activity : own->second.activities)
            if (activity.segment && !activity.samplesUs.empty()) {
                std::optional<double>& total = m_segmentUs[*activity.segment];
                total = total.value_or(0) + median(activity.samplesUs);
            }
}

bool ShownFusion::continues(const ShownFusion& earlier) const {
    const FusionReport& before = earlier.fusion();
    const auto alike = [](const SegmentReport& a, const SegmentReport& b) {
        return a.ops == b.ops && a.kernels.size() == b.kernels.size();
    };
    return report().scriptPath == earlier.report().scriptPath && m_fusion->name == before.name &&
           m_fusion->ops.size() == before.ops.size() && m_fusion->cuts.size() == before.cuts.size() &&
           std::ranges::equal(m_fusion->segments, before.segments, alike);
}

int64_t ShownFusion::bytesOf(int op) const {
    return elementCount(m_fusion->ops[op].shape) * fuselens::bytesOf(m_fusion->ops[op].dtype);
}

QString ShownFusion::nameOf(int op) const {
    return qt(nameOfOp(*m_fusion, op));
}

QString ShownFusion::typeOf(int op) const {
    return qt(formatTensor(m_fusion->ops[op].dtype, m_fusion->ops[op].shape));
}

QString ShownFusion::environment(const std::string& key) const {
    return qt(factOf(m_report->environment, key));
}

Shown nothingShown() {
    return std::make_shared<ShownFusion>(std::make_shared<Report>(), -1);
}

} // namespace fuselens
