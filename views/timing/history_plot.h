// One figure of a fusion over its stored runs, oldest first, with a line for each device. Any point opens its run.
#pragma once

#include <QWidget>

#include <vector>

namespace fuselens {

class HistoryPlot final : public QWidget {
    Q_OBJECT

public:
    struct Point {
        qint64 run = 0;
        int series = 0;
        double value = 0;
        QString date;
        QString description;
    };
    using Format = QString (*)(double value);

    HistoryPlot();

    /// `format` labels the axis. The point of `currentRun` is ringed.
    void setPoints(std::vector<Point> points, Format format, qint64 currentRun);
    const std::vector<Point>& points() const { return m_points; }
    QPointF positionOf(int point) const;

Q_SIGNALS:
    void runOpened(qint64 run);

protected:
    bool event(QEvent* event) override;
    void paintEvent(QPaintEvent* event) override;
    void mousePressEvent(QMouseEvent* event) override;
    void mouseMoveEvent(QMouseEvent* event) override;
    void keyPressEvent(QKeyEvent* event) override;

private:
    QRectF plotRect() const;
    double yOf(double value) const;
    int pointAt(QPointF position) const;
    void paintAxes(QPainter& painter) const;

    std::vector<Point> m_points;
    Format m_format = nullptr;
    double m_top = 1;
    int m_current = -1;
};

} // namespace fuselens
