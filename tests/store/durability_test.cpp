// Whatever befalls its writers, the database stays sound and holds every case that was reported as saved.
#include "app/store/store.h"
#include "app/system/files.h"
#include "engine/platform/files.h"
#include "engine/report/json.h"
#include "engine/report/wording.h"
#include "tests/report/example_report.h"

#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>

#include <csignal>
#include <fstream>
#include <random>
#include <set>
#include <sys/resource.h>
#include <sys/wait.h>
#include <thread>

namespace fuselens {
namespace {

class Durability : public testing::Test {
protected:
    /// A process that saves `count` scripts, noting each once it is saved, and exits as the command line would.
    pid_t startWriter(int count, rlim_t largestFile = RLIM_INFINITY) {
        const std::string name = std::to_string(m_writers++);
        if (const pid_t writer = fork(); writer != 0)
            return writer;
        std::signal(SIGXFSZ, SIG_IGN);
        const rlimit limit{largestFile, largestFile};
        setrlimit(RLIMIT_FSIZE, &limit);
        try {
            Store store(m_folder.file("runs.db"), Store::Mode::CreateIfMissing);
            const int64_t run = store.beginRun({name});
            for (int i = 0; i < count; ++i) {
                const std::string script = name + "/" + std::to_string(i);
                store.save(run, script, exampleReport(), recordsOf(exampleReport(), script));
                std::ofstream(m_folder.file("saved"), std::ios::app) << script + "\n";
            }
            store.finishRun(run);
        } catch (const Error& error) {
            _exit(static_cast<int>(error.kind()));
        }
        _exit(0);
    }

    /// The exit code, or minus the signal.
    static int await(pid_t writer) {
        int status = 0;
        waitpid(writer, &status, 0);
        return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
    }

    /// Gives the number of cases that were reported as saved.
    size_t expectSoundAndComplete() {
        const Store store(m_folder.file("runs.db"));
        std::set<std::string> stored;
        for (const StoredCase& each : store.recentCases(INT32_MAX))
            stored.insert(each.record.script);
        const std::vector<std::string> reported = splitLines(readFile(m_folder.file("saved")));
        for (const std::string& script : reported)
            EXPECT_TRUE(stored.contains(script)) << script;

        SQLite::Database raw(m_folder.file("runs.db"));
        EXPECT_EQ(raw.execAndGet("PRAGMA integrity_check").getString(), "ok");
        EXPECT_EQ(raw.execAndGet("SELECT count(*) FROM scripts").getInt64(), stored.size());
        EXPECT_EQ(raw.execAndGet("SELECT count(DISTINCT report) FROM scripts").getInt(), 1);
        return reported.size();
    }

    ScratchFolder m_folder;
    int m_writers = 0;
};

TEST_F(Durability, EightWritersCreateAndShareOneDatabase) {
    std::array<pid_t, 8> writers{};
    for (pid_t& writer : writers)
        writer = startWriter(10);
    for (const pid_t writer : writers)
        EXPECT_EQ(await(writer), 0);
    EXPECT_EQ(expectSoundAndComplete(), 80);
}

TEST_F(Durability, FiftyKillsAmongEightWritersLoseNothing) {
    constexpr int endless = 1'000'000;
    std::mt19937 random(7);
    std::array<pid_t, 8> writers{};
    for (pid_t& writer : writers)
        writer = startWriter(endless);
    const auto slay = [](pid_t writer) {
        kill(writer, SIGKILL);
        EXPECT_EQ(await(writer), -SIGKILL);
    };
    for (int kills = 0; kills < 50; ++kills) {
        std::this_thread::sleep_for(std::chrono::microseconds(random() % 60'000));
        pid_t& victim = writers[random() % writers.size()];
        slay(victim);
        victim = startWriter(endless);
    }
    std::ranges::for_each(writers, slay);
    EXPECT_EQ(await(startWriter(1)), 0);
    expectSoundAndComplete();
}

TEST_F(Durability, RunningOutOfRoomIsAnErrorThatLosesNothing) {
    EXPECT_EQ(await(startWriter(1000, 150'000)), static_cast<int>(ErrorKind::Internal));
    const size_t saved = expectSoundAndComplete();
    EXPECT_EQ(await(startWriter(2)), 0);
    EXPECT_EQ(expectSoundAndComplete(), saved + 2);
}

} // namespace
} // namespace fuselens
