#include "views/model/shown_fusion.h"

#include "engine/report/overview.h"
#include "views/model/text.h"

namespace fuselens {
namespace {

const FusionReport noFusion;

} // namespace

ShownFusion::ShownFusion(std::shared_ptr<const Report> report, int index, std::string compiler)
    : m_report(std::move(report)), m_index(index),
      m_fusion(index >= 0 && index < m_report->fusions.size() ? &m_report->fusions[index] : &noFusion),
      m_compiler(compiler.empty() ? leadingCompilerOf(*m_fusion) : std::move(compiler)),
      m_compilation(&compilationOf(*m_fusion, m_compiler)), m_segmentsOfOp(m_fusion->ops.size()),
      m_writers(m_fusion->ops.size(), -1), m_comparedCuts(compareCuts(*m_fusion, m_compiler)),
      m_standings(standingsOf(*m_fusion, m_compiler, m_report->scriptText)) {
    const std::vector<SegmentReport>& segments = m_compilation->segments;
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

    for (const std::string& rival : compilersOf(*m_fusion))
        for (const ComparedCut& compared : compareCuts(*m_fusion, rival))
            if (compared.isFusedBy(m_compiler))
                for (const int op : compared.cut->values)
                    m_rivalCuts.emplace(op, RivalCut{rival, compared.cut});
}

Shown ShownFusion::regroupedBy(const std::string& compiler) const {
    return std::make_shared<ShownFusion>(m_report, m_index, compiler);
}

bool ShownFusion::isPlanned() const {
    return isOwn() ? fuselens::isPlanned(*m_fusion) && !m_fusion->ops.empty() : !segments().empty();
}

bool ShownFusion::continues(const ShownFusion& earlier) const {
    const auto alike = [](const SegmentReport& a, const SegmentReport& b) {
        return a.ops == b.ops && a.kernels.size() == b.kernels.size();
    };
    return report().scriptPath == earlier.report().scriptPath && m_fusion->name == earlier.fusion().name &&
           m_compiler == earlier.compiler() && m_fusion->ops.size() == earlier.fusion().ops.size() &&
           cuts().size() == earlier.cuts().size() && std::ranges::equal(segments(), earlier.segments(), alike);
}

const ShownFusion::RivalCut* ShownFusion::rivalCutAfter(int op) const {
    const auto found = m_rivalCuts.find(op);
    return found == m_rivalCuts.end() ? nullptr : &found->second;
}

QString ShownFusion::nameOf(int op) const {
    return qt(nameOfOp(*m_fusion, op));
}

QString ShownFusion::typeOf(int op) const {
    return qt(typeOfOp(*m_fusion, op));
}

QString ShownFusion::environment(const std::string& key) const {
    return qt(factOf(m_report->environment, key));
}

Shown nothingShown() {
    return std::make_shared<ShownFusion>(std::make_shared<Report>(), -1);
}

} // namespace fuselens
