# The engine uses no Qt, Python or SQLite. Each library may use those above it.

fuselens_library(ir FOLDERS ir LINKS fmt::fmt fuselens_resources)

# The Report, the Definition and the process messages, with their JSON forms.
fuselens_library(report FOLDERS report LINKS fuselens_ir nlohmann_json::nlohmann_json)

# Definition to Graph.
fuselens_library(bind FOLDERS bind LINKS fuselens_ir)

# Graph to Plan.

# Compiling and running Plans.

# The float64 reference, and the judge.

# Timing, and the pipeline that serves a Request.
