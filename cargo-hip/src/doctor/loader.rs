//! Asks the dynamic loader which HIP runtime a program would get.

use std::path::Path;
use std::process::Command;

use camino::Utf8Path;
use hip_build::__private::{RUNTIME_LIBRARY, private_library_dirs};

use super::check::Check;

const NAME: &str = "loader";

/// `program` was linked with the runtime in `lib_dir`, and has no rpath.
pub fn check(program: &Utf8Path, lib_dir: &Utf8Path) -> Check {
    let private_dirs = private_library_dirs(lib_dir, RUNTIME_LIBRARY);
    let private_dirs: Vec<&str> = private_dirs.iter().map(|dir| dir.as_str()).collect();
    let private_path = private_dirs.join(":");

    let listing = list_libraries(program, &private_path);
    let missing: Vec<&str> = listing
        .lines()
        .filter_map(|line| line.trim().strip_suffix(" => not found"))
        .collect();
    if !missing.is_empty() {
        let detail = format!("the loader cannot find {}", missing.join(", "));
        let cure = "install what is missing, or add its folder to LD_LIBRARY_PATH";
        return Check::error(NAME, detail, cure);
    }

    let own_runtime = lib_dir.join(RUNTIME_LIBRARY).canonicalize().ok();
    let detail = match runtime_path(&list_libraries(program, "")) {
        Some(path) if path.canonicalize().ok() == own_runtime => {
            return Check::ok(NAME, "any program finds the runtime");
        }
        Some(other) => format!(
            "a program with no rpath gets another runtime, {}",
            other.display()
        ),
        None => "a program with no rpath cannot find the runtime".into(),
    };
    let cure = format!(
        "what `cargo hip` builds, and `cargo run`, work as they are. For a dependent that plain \
         cargo built, add {private_path} to LD_LIBRARY_PATH or /etc/ld.so.conf.d"
    );
    Check::warning(NAME, detail, &cure)
}

/// Returns a line for each library, as in `NAME => PATH (ADDRESS)`. The program does not run.
fn list_libraries(program: &Utf8Path, first_dirs: &str) -> String {
    let inherited = std::env::var("LD_LIBRARY_PATH").unwrap_or_default();
    let search_path = format!("{first_dirs}:{inherited}");
    let output = Command::new(program)
        .env("LD_TRACE_LOADED_OBJECTS", "1")
        .env("LD_LIBRARY_PATH", search_path.trim_matches(':'))
        .output();
    match output {
        Ok(output) => String::from_utf8_lossy(&output.stdout).into_owned(),
        Err(_) => String::new(),
    }
}

fn runtime_path(listing: &str) -> Option<&Path> {
    let mut lines = listing
        .lines()
        .filter(|line| line.trim().starts_with(RUNTIME_LIBRARY));
    let (path, _address) = lines.find_map(|line| line.split_once("=> ")?.1.rsplit_once(" ("))?;
    Some(Path::new(path))
}
