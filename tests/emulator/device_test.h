// A fixture for tests that run both on the emulator and, where there is one, on the GPU:
//
//     class Softmax : public DeviceTest {};
//     TEST_P(Softmax, SumsToOne) { Executor executor(device(), plan); ... }
//     FUSELENS_ON_EVERY_DEVICE(Softmax);
#pragma once

#include "tests/emulator/emulator.h"

#include <gtest/gtest.h>

namespace fuselens {

enum class Backend { Emulator, Gpu };

/// Tests leave the user's cache alone. They keep machine code only in a folder that FUSELENS_TEST_CACHE names.
std::string testCacheFolder();

/// A new Emulator of `pretended`, or the GPU with its own Target. Null where there is no GPU.
std::shared_ptr<Device> makeDevice(Backend backend, const Target& pretended = smallTarget());

/// Skips the test where its Device does not exist.
class DeviceTest : public testing::TestWithParam<Backend> {
protected:
    void SetUp() override;
    Device& device() { return *m_device; }

private:
    std::shared_ptr<Device> m_device;
};

void PrintTo(Backend backend, std::ostream* stream);

} // namespace fuselens

#define FUSELENS_ON_EVERY_DEVICE(Suite)                                                                                \
    INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(fuselens::Backend::Emulator, fuselens::Backend::Gpu),            \
                             testing::PrintToStringParamName())
