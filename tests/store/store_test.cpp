#include "app/store/store.h"

#include "app/store/pruning.h"
#include "app/system/files.h"
#include "engine/platform/files.h"
#include "engine/report/json.h"
#include "tests/report/example_report.h"

#include <SQLiteCpp/Database.h>
#include <gmock/gmock.h>

namespace fuselens {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class StoreTest : public testing::Test {
protected:
    Store create(const std::string& name = "runs.db") {
        return Store(m_folder.file(name), Store::Mode::CreateIfMissing);
    }
    static int64_t addRun(Store& store, const std::string& name, const std::vector<std::string>& scripts,
                          Shard shard = {}) {
        const int64_t run = store.beginRun({name, shard});
        for (const std::string& script : scripts)
            store.save(run, script, exampleReport(), recordsOf(exampleReport(), script));
        store.finishRun(run);
        return run;
    }
    static std::vector<std::string> scriptsOf(const Store& store, const std::string& name) {
        std::vector<std::string> scripts;
        for (const StoredCase& stored : store.cases(store.findRun(name).id))
            scripts.push_back(stored.record.script);
        return scripts;
    }
    /// Also checks that the file stays as it is, and alone.
    std::string refusalOf(const std::string& contents) {
        const ScratchFolder folder;
        writeFile(folder.file("x.db"), contents);
        try {
            const Store store(folder.file("x.db"), Store::Mode::CreateIfMissing);
        } catch (const Error& error) {
            EXPECT_EQ(error.kind(), ErrorKind::BadInput);
            EXPECT_TRUE(readFile(folder.file("x.db")) == contents);
            EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path()), {}), 1);
            return error.what();
        }
        return "accepted";
    }
    std::string after(const std::string& name, const char* sql) {
        SQLite::Database(m_folder.file(name), SQLite::OPEN_READWRITE | SQLite::OPEN_CREATE).exec(sql);
        return readFile(m_folder.file(name));
    }

    ScratchFolder m_folder;
};

TEST_F(StoreTest, OneFileCopiedWhileOpenHoldsEverything) {
    const std::string hostile = "'); DROP TABLE runs; --\n\xFF";
    Report report = exampleReport();
    report.scriptText = hostile;
    std::vector<CaseRecord> records = recordsOf(report, hostile);
    records[0].findings = {hostile, "two"};
    records.push_back({.script = hostile, .status = CaseStatus::Missing});
    Store store = create("new folder/runs.db");
    const int64_t run = store.beginRun({hostile});
    store.save(run, hostile, report, records);
    store.finishRun(run);

    std::filesystem::copy(m_folder.file("new folder/runs.db"), m_folder.file("copy.db"));
    const Store copy(m_folder.file("copy.db"));
    const RunRecord found = copy.findRun(hostile);
    EXPECT_EQ(std::tuple(found.cases, found.badCases, found.devices), std::tuple(2, 1, "Test GPU"));
    const std::vector<StoredCase> cases = copy.cases(found.id);
    EXPECT_EQ(cases.at(0).record, records[0]);
    EXPECT_EQ(cases.at(1).record, records[1]);
    EXPECT_EQ(toJson(copy.report(cases[0].report)), toJson(report));
    EXPECT_EQ(copy.history(report.scriptPath, "normalise").at(0).record.timeUs, 50);
    EXPECT_EQ(copy.recentCases(9).size(), 1);
}

TEST_F(StoreTest, AVersionOneDatabaseStillOpens) {
    std::filesystem::copy(VERSION_1_DATABASE, m_folder.file("runs.db"));
    Store store(m_folder.file("runs.db"));
    const StoredCase stored = store.cases(store.findRun("main").id).at(0);
    EXPECT_EQ(stored.record.fusion, "normalise");
    EXPECT_EQ(stored.record.timeUs, 50);
    EXPECT_EQ(store.report(stored.report).fusions.at(0).timings.at("fuselens").samplesUs.size(), 15);
    EXPECT_TRUE(readFile(m_folder.file("runs.db")) == readFile(VERSION_1_DATABASE)) << "reading migrates nothing";
    addRun(store, "next", {"a.py"});
    const Store migrated = create();
    EXPECT_EQ(migrated.runs().size(), 2);
    EXPECT_EQ(migrated.cases(migrated.findRun("main").id).at(0).record, stored.record);
}

TEST_F(StoreTest, WhatIsNewerDamagedOrForeignIsRefusedUntouched) {
    Store store = create();
    addRun(store, "main", {"a.py", "b.py"});
    const std::string sound = readFile(m_folder.file("runs.db"));
    EXPECT_EQ(refusalOf(sound), "accepted");
    EXPECT_THAT(refusalOf(sound.substr(0, sound.size() / 2)), HasSubstr("is damaged"));
    EXPECT_THAT(refusalOf(std::string(sound).replace(4096, 8192, 8192, 'x')), HasSubstr("is damaged"));
    EXPECT_THAT(refusalOf("some notes\n"), HasSubstr("is not a Fuselens database"));
    EXPECT_THAT(refusalOf(after("foreign.db", "PRAGMA journal_mode = WAL; CREATE TABLE runs (x)")),
                HasSubstr("is not a Fuselens database"));
    EXPECT_THAT(refusalOf(after("runs.db", "PRAGMA user_version = 99")), HasSubstr("is from a newer Fuselens"));
    EXPECT_THROW(Store(m_folder.file("absent.db")), Error);
}

TEST_F(StoreTest, ANameMeansItsNewestWholeRun) {
    Store store = create();
    const int64_t first = addRun(store, "main", {"old.py"});
    addRun(store, "main", {"new.py"});
    store.beginRun({"main"});
    addRun(store, "main", {"part.py"}, {1, 2});
    store.beginRun({"killed"});
    EXPECT_THAT(scriptsOf(store, "main"), ElementsAre("new.py"));
    EXPECT_THAT(scriptsOf(store, "#" + std::to_string(first)), ElementsAre("old.py"));
    EXPECT_THROW(store.findRun("killed"), Error);
    EXPECT_THROW(store.findRun("unknown"), Error);

    store.remove(runsToPrune(store.runs(), 1, std::nullopt));
    EXPECT_EQ(store.runs().size(), 3) << "the newest run of each name stays, whole or not";
    EXPECT_THAT(scriptsOf(store, "main"), ElementsAre("new.py"));
    EXPECT_EQ(store.recentCases(9).size(), 2);
    EXPECT_THAT(runsToPrune(store.runs(), 0, "2000"), ElementsAre());
}

TEST_F(StoreTest, MergingJoinsShardsAndRepeatsNothing) {
    Store one = create("1.db");
    Store two = create("2.db");
    Store all = create();
    addRun(one, "main", {"a.py", "c.py"}, {1, 2});
    const int64_t slow = two.beginRun({"main", {2, 2}});
    EXPECT_EQ(all.merge(one) + all.merge(two), 2);
    EXPECT_THROW(all.findRun("main"), Error);

    two.save(slow, "b.py", exampleReport(), recordsOf(exampleReport(), "b.py"));
    two.finishRun(slow);
    EXPECT_EQ(all.merge(two), 1);
    EXPECT_EQ(all.merge(one) + all.merge(two), 0);
    EXPECT_EQ(one.merge(all), 1);
    for (const Store* store : {&all, &one}) {
        EXPECT_EQ(store->runs().size(), 1);
        EXPECT_THAT(scriptsOf(*store, "main"), ElementsAre("a.py", "b.py", "c.py"));
        EXPECT_EQ(toJson(store->report(store->recentCases(1).at(0).report)), toJson(exampleReport()));
    }
}

TEST_F(StoreTest, AStaleShardIsNeverJoined) {
    Store store = create();
    const auto addShard = [&](int index, const std::string& suite, const std::string& script) {
        const int64_t run = store.beginRun({"main", {index, 2}, suite});
        store.save(run, script, exampleReport(), recordsOf(exampleReport(), script));
        store.finishRun(run, {"shared", script});
    };
    addShard(1, "yesterday's", "stale.py");
    addShard(2, "today's", "first try.py");
    EXPECT_THROW(store.findRun("main"), Error);
    addShard(2, "today's", "b.py");
    addShard(1, "today's", "a.py");
    EXPECT_THAT(store.findRun("main").notes, testing::UnorderedElementsAre("shared", "a.py", "b.py"));
    addShard(1, "today's", "tomorrow.py");
    EXPECT_THAT(scriptsOf(store, "main"), ElementsAre("a.py", "b.py"));
}

TEST_F(StoreTest, ShardsThatOverlapStayApart) {
    Store store = create();
    addRun(store, "main", {"a.py"}, {1, 3});
    addRun(store, "main", {"b.py"}, {2, 3});
    addRun(store, "main", {"a.py"}, {3, 3});
    EXPECT_EQ(store.runs().size(), 3);
    EXPECT_EQ(store.recentCases(9).size(), 3);
    EXPECT_THROW(store.findRun("main"), Error);
}

} // namespace
} // namespace fuselens
