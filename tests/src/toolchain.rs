//! The toolchains that scripts/setup-toolchain.sh makes.

use std::path::PathBuf;

#[derive(Clone, Copy)]
pub struct Hip {
    pub name: &'static str,
    pub llvm: u32,
    /// The HIP runtime's major and minor version.
    pub runtime: (u32, u32),
    /// The stand-in can always run the first.
    pub archs: [&'static str; 2],
}

pub fn toolchains_dir() -> PathBuf {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache =
        || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    variable("HIP_TEST_TOOLCHAINS").unwrap_or_else(|| cache().join("cargo-hip/toolchains"))
}

/// `HIP_TEST_WITH` lists toolchains that take the place of their nearest kin.
fn substitute(name: &'static str) -> &'static str {
    let other = match name {
        "hip6" => "hip64",
        "hip7" => "clang23",
        // For a test that copies or describes the installation's parts.
        "hip7_itself" => return "hip7",
        _ => return name,
    };
    let wanted = std::env::var("HIP_TEST_WITH").unwrap_or_default();
    if wanted.split([',', ' ']).any(|it| it == other) {
        other
    } else {
        name
    }
}

impl Hip {
    pub fn named(name: &'static str) -> Self {
        let name = substitute(name);
        let (llvm, runtime, second_arch) = match name {
            "hip5" => (15, (5, 2), "gfx908"),
            "hip6" => (19, (6, 3), "gfx942"),
            "hip64" => (19, (6, 4), "gfx942"),
            "hip7" => (22, (7, 2), "gfx942"),
            "clang23" => (23, (7, 2), "gfx942"),
            _ => panic!("no toolchain is named {name}"),
        };
        let hip = Self {
            name,
            llvm,
            runtime,
            archs: ["gfx90a", second_arch],
        };
        assert!(
            hip.root().join("include/hip").exists(),
            "{name} is missing: run scripts/setup-toolchain.sh {name}"
        );
        hip
    }

    pub fn root(&self) -> PathBuf {
        if self.name == "hip5" {
            "/usr".into()
        } else {
            toolchains_dir().join(self.name)
        }
    }

    pub fn tool(&self, name: &str) -> PathBuf {
        if self.name == "clang23" {
            toolchains_dir().join("conda-clang23/bin").join(name)
        } else {
            format!("/usr/lib/llvm-{}/bin/{name}", self.llvm).into()
        }
    }

    pub fn runnable_archs(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.archs.into_iter().filter(|arch| *arch != "gfx908")
    }

    /// With this, the driver links device code as a unit does. Without RDC, clang 23 would put each
    /// file through LTO, which it does not for `--cuda-device-only`.
    pub fn linking_flag(&self, is_rdc: bool) -> Option<&'static str> {
        if is_rdc {
            return Some("-fgpu-rdc");
        }
        (self.llvm >= 23).then_some("-fno-offload-lto")
    }

    /// Clang's own driver, for a toolchain in AMD's layout.
    pub fn driver(&self) -> std::process::Command {
        let mut command = std::process::Command::new(self.tool("clang++"));
        command
            .arg(format!("--rocm-path={}", self.root().display()))
            .arg("-isystem")
            .arg(self.root().join("include"));
        command
            .args(["-std=c++17", "-O3", "-fPIC"])
            .env_remove("HIP_PATH")
            .env_remove("ROCM_PATH");
        command
    }
}
