#include "engine/runner/serve.h"

#include "engine/platform/out_of_memory.h"
#include "engine/report/channel.h"
#include "engine/report/json.h"
#include "engine/runner/runner.h"

namespace fuselens {
namespace {

/// Returns the message that ends the answer, which is Done or Failure.
Message answerLine(Runner& runner, const Channel& channel, const std::string& line) {
    try {
        runner.answer(requestFromJson(line), [&](const Message& message) { channel.send(message); });
        return Done{};
    } catch (const OutOfMemory& error) {
        return Failure{.kind = error.kind(), .message = error.what(), .isOutOfMemory = true};
    } catch (const Error& error) {
        return Failure{error.kind(), error.what(), error.line()};
    } catch (const std::bad_alloc&) {
        return Failure{.kind = ErrorKind::Missing, .message = "the host is out of memory", .isOutOfMemory = true};
    } catch (const std::exception& error) {
        return Failure{ErrorKind::Internal, std::string("internal error: ") + error.what()};
    }
}

} // namespace

int serve(int descriptor, Peers* peers) {
    Channel channel(descriptor);
    Runner runner(peers);
    try {
        while (const auto line = channel.receiveLine()) {
            const Message ending = answerLine(runner, channel, *line);
            channel.send(ending);
            if (!runner.isUsable())
                return static_cast<int>(ErrorKind::Internal);
        }
    } catch (const Error&) {
        // The other side has gone, so there is no one left to tell.
        return static_cast<int>(ErrorKind::Internal);
    }
    return 0;
}

} // namespace fuselens
