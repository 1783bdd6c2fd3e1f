//! Asks the dynamic loader which HIP runtime a program would get.

use std::path::Path;

use camino::Utf8Path;
use hip_build::__private::{RUNTIME_LIBRARY, runtime_file};

use super::check::Check;
use super::program::Program;

const NAME: &str = "loader";

/// `program` was linked with the runtime in `lib_dir`.
pub fn check(program: &Program, lib_dir: &Utf8Path) -> Check {
    let listing = list_libraries(program, true);
    let missing: Vec<&str> = listing
        .lines()
        .filter_map(|line| line.trim().strip_suffix(" => not found"))
        .collect();
    if !missing.is_empty() {
        let detail = format!("the loader cannot find {}", missing.join(", "));
        let cure = "install what is missing, or add its folder to LD_LIBRARY_PATH";
        return Check::error(NAME, detail, cure);
    }

    let own_runtime = runtime_file(lib_dir);
    let is_own = |path: &Path| {
        let mut private_dirs = program.private_dirs.iter();
        path.canonicalize().is_ok_and(|real| real == own_runtime)
            || private_dirs.any(|dir| path.starts_with(dir))
    };
    let detail = match runtime_path(&list_libraries(program, false)) {
        Some(path) if is_own(path) => return Check::ok(NAME, "any program finds the runtime"),
        Some(other) => format!(
            "a program with no rpath gets another runtime, {}",
            other.display()
        ),
        None => "a program with no rpath cannot find the runtime".into(),
    };
    let cure = format!(
        "what `cargo hip` builds works as it is, and so does `cargo run` unless `build.build-dir` \
         is set. For a dependent that plain cargo built, add {} to LD_LIBRARY_PATH",
        program.private_dirs.join(":")
    );
    Check::warning(NAME, detail, &cure)
}

/// Returns a line for each library, as in `NAME => PATH (ADDRESS)`. The program does not run.
fn list_libraries(program: &Program, is_under_cargo: bool) -> String {
    let mut command = program.command(is_under_cargo);
    match command.env("LD_TRACE_LOADED_OBJECTS", "1").output() {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(_) => String::new(),
    }
}

fn runtime_path(listing: &str) -> Option<&Path> {
    let mut lines = listing
        .lines()
        .filter(|it| it.trim().starts_with(RUNTIME_LIBRARY));
    let (path, _address) = lines.find_map(|line| line.split_once("=> ")?.1.rsplit_once(" ("))?;
    Some(Path::new(path))
}
