#include "engine/report/channel.h"

#include "engine/report/json.h"
#include "tests/report/example_report.h"

#include <gtest/gtest.h>

#include <sys/socket.h>
#include <thread>
#include <unistd.h>

namespace fuselens {
namespace {

TEST(LineBuffer, JoinsAndSplitsChunks) {
    LineBuffer lines;
    lines.append("on");
    EXPECT_EQ(lines.takeLine(), std::nullopt);
    lines.append("e\n\nthr");
    EXPECT_EQ(lines.takeLine(), "one");
    EXPECT_EQ(lines.takeLine(), "");
    EXPECT_EQ(lines.takeLine(), std::nullopt);
    EXPECT_EQ(lines.pending(), 3);
}

TEST(Channel, CarriesEveryMessageAndNoticesTheEnd) {
    std::array<int, 2> ends{};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
    const Request request{.action = Request::Action::Profile, .source = exampleCase(), .against = {"eager"}};
    const std::vector<Message> messages = {
        Progress{"compile", 3}, CaseFound{exampleCase()}, Partial{exampleFusion(), {{"arch", "sm_90"}}},
        Done{{std::string(1 << 20, '\n')}, true}, Failure{ErrorKind::Missing, "no GPU", 7, true}};
    const std::jthread sender([&] {
        const Channel channel(ends[0]);
        channel.send(request);
        for (const Message& message : messages)
            channel.send(message);
        close(ends[0]);
    });
    Channel channel(ends[1]);
    EXPECT_EQ(toJson(channel.receiveRequest().value()), toJson(request));
    for (const Message& message : messages)
        EXPECT_EQ(toJson(messageFromJson(channel.receiveLine().value())), toJson(message));
    EXPECT_FALSE(channel.receiveLine());
    EXPECT_THROW(channel.send(Done{}), Error);
    close(ends[1]);
}

} // namespace
} // namespace fuselens
