// Writes a Case in C++ as a script would: each statement gets the next line, from 1.
#pragma once

#include "engine/report/definition.h"

namespace fuselens {

/// An argument, spelled as in Python. `{}` is None.
struct Given {
    Given() = default;
    Given(ValueRef value) : argument{value} {}
    Given(DType type) : argument{type} {}
    Given(bool flag) : argument{Scalar{flag}} {}
    Given(int number) : Given(int64_t{number}) {}
    Given(int64_t number) : argument{Scalar{number}} {}
    Given(double number) : argument{Scalar{number}} {}
    Given(std::initializer_list<Given> entries);
    Given(const Shape& numbers);

    Argument argument;
};

class Script {
public:
    Case source;

    /// An input of random values, with its sizes declared as −1 but for those of 1. Row-major without `strides`.
    ValueRef tensor(DType type, const Shape& sizes, const Shape& strides = {}, int64_t offset = 0);
    /// The same, with a storage that repeats `numbers`.
    ValueRef filled(DType type, const Shape& sizes, const std::vector<double>& numbers, const Shape& strides = {},
                    int64_t offset = 0);
    ValueRef scalar(DType type, Scalar value);
    /// Changes an argument of the latest statement.
    void amend(const std::string& name, const Given& given);

    /// Arguments are positional. Gives the first result; the others follow it in number.
    ValueRef op(const std::string& name, const std::vector<Given>& arguments);
    void output(ValueRef value) { op("add_output", {value}); }
    void overwrite(ValueRef input, ValueRef value) { op("add_output", {value, {}, input}); }

private:
    int m_values = 0;
};

} // namespace fuselens
