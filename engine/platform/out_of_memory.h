// The one Error(Missing) that other processes can cause, so that the same work may succeed when it runs alone.
#pragma once

#include "engine/platform/error.h"

namespace fuselens {

/// The GPU or the host has too little memory free.
class OutOfMemory : public Error {
public:
    explicit OutOfMemory(const std::string& message) : Error(ErrorKind::Missing, message) {}
};

} // namespace fuselens
