//! Opens the kernel driver's files, as the runtime will. It would only say that there is no GPU.

use std::fs::File;
use std::io::Error;
use std::path::Path;

use hip_build::__private::render_nodes;

use super::check::Check;

const NAME: &str = "device";
const DRIVER: &str = "/dev/kfd";

/// `None` if there is no sign of the driver.
pub fn check() -> Option<Check> {
    let gpus = render_nodes();
    if gpus.is_empty() && !Path::new(DRIVER).exists() {
        return None;
    }
    if let Err(cause) = open(DRIVER) {
        return Some(refusal(DRIVER, &cause));
    }
    // A container or a scheduler may give only some of the GPUs.
    let mut first_refusal = None;
    for number in gpus.into_iter().flatten() {
        let path = format!("/dev/dri/renderD{number}");
        match open(&path) {
            Ok(_) => {
                return Some(Check::ok(
                    NAME,
                    format!("{DRIVER} and {path} can be opened"),
                ));
            }
            Err(cause) => first_refusal = first_refusal.or(Some(refusal(&path, &cause))),
        }
    }
    first_refusal
}

fn open(path: &str) -> Result<File, Error> {
    File::options().read(true).write(true).open(path)
}

fn refusal(path: &str, cause: &Error) -> Check {
    let cure = match cause.raw_os_error() {
        Some(libc::EACCES) => {
            "join the file's group, which is `render` or `video`: run `sudo usermod -aG \
             render,video $USER` and log in again, or give a container `--group-add`"
        }
        // The second is how a container's device rules refuse.
        Some(libc::ENOENT | libc::EPERM) => {
            "start the container with `--device=/dev/kfd --device=/dev/dri`, or ask the scheduler \
             for a GPU"
        }
        _ => "see what the amdgpu driver says in `dmesg`",
    };
    Check::error(NAME, format!("{path} cannot be opened: {cause}"), cure)
}
