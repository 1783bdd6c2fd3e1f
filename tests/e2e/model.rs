//! After any sequence of changes, a build gives the device code of a clean build with no cache.
//!
//! `HIP_MODEL_STEPS` and `HIP_MODEL_SEED` set the length of the sequence and its random seed.

use fastrand::Rng;
use hip_tests::*;

const SOURCES: [&str; 3] = ["kernels/a.hip", "kernels/sub/b.hip", "src/c.hip"];
/// In search order: a header in one of these shadows those in the later ones.
const HEADERS: [&str; 3] = ["kernels/value.h", "first/value.h", "second/value.h"];
const SETTINGS: [&[&str]; 5] = [
    &[
        "archs = [\"gfx90a\"]",
        "archs = [\"gfx90a\"]",
        "archs = [\"gfx942\"]",
        "archs = [\"gfx90a\", \"gfx942\"]",
    ],
    &["rdc = false", "rdc = true"],
    &["defines = { DEFINED = 1 }", "defines = { DEFINED = 2 }"],
    &[
        "",
        "flags = [\"-ffast-math\"]",
        "opt-level = 1",
        "mllvm = [\"-amdgpu-kernarg-preload-count=16\"]",
    ],
    &[
        "include = [\"first\", \"second\"]",
        "include = [\"second\", \"first\"]",
    ],
];

struct Model {
    p: Project,
    rng: Rng,
    choices: [usize; 5],
    /// Each text that a file has had.
    history: Vec<(&'static str, String)>,
}

impl Model {
    fn text_for(&mut self, path: &str) -> String {
        let number = self.rng.u32(..4);
        if path.ends_with(".h") {
            return format!(
                "#pragma once\n#ifdef __gfx942__\n#define VALUE 1{number}\n#else\n\
                 #define VALUE 2{number}\n#endif\n"
            );
        }
        let start = if self.rng.bool() {
            "#define COMES_FIRST\n"
        } else {
            ""
        };
        format!(
            "{start}#include <hip/hip_runtime.h>\n#include \"value.h\"\n#include <outside.h>\n\
             __global__ void k{}(float *x, float y) {{ \
             *x = y / {number}.3f + VALUE + DEFINED + OUTSIDE + FLAG; }}\n",
            self.rng.u32(..)
        )
    }

    fn exists(&self, path: &str) -> bool {
        self.p.app.dir.join(path).exists()
    }

    fn write(&mut self, path: &'static str) {
        let text = self.text_for(path);
        self.p.app.write(path, &text);
        self.history.push((path, text));
    }

    fn write_settings(&mut self) {
        self.p.app.settings(
            &SETTINGS
                .iter()
                .zip(self.choices)
                .map(|(options, at)| options[at])
                .collect::<Vec<_>>()
                .join("\n"),
        );
    }

    /// Makes one change. Returns its description, and whether plain cargo can see it.
    fn change(&mut self) -> (String, bool) {
        let group = if self.rng.bool() { SOURCES } else { HEADERS };
        let [path, other] = [(); 2].map(|()| self.rng.choice(group).unwrap());
        match self.rng.u32(..12) {
            3 if self.exists(path) => {
                self.p.app.remove(path);
                (format!("delete {path}"), true)
            }
            4 if self.exists(path) && !self.exists(other) => {
                std::fs::rename(self.p.app.dir.join(path), self.p.app.dir.join(other)).unwrap();
                (format!("rename {path} to {other}"), false)
            }
            5 => {
                let (path, text) = self.rng.choice(&self.history).unwrap();
                self.p.app.write_with_old_time(path, text);
                (format!("restore an old {path}"), false)
            }
            6 | 7 => {
                let setting = self.rng.usize(..SETTINGS.len());
                self.choices[setting] = self.rng.usize(..SETTINGS[setting].len());
                self.write_settings();
                (
                    format!("set {}", SETTINGS[setting][self.choices[setting]]),
                    true,
                )
            }
            8 => {
                let variables = [
                    ("HIPFLAGS", "-DFLAG=1"),
                    ("HIPFLAGS", "-DFLAG=2"),
                    ("CPATH", "outside1"),
                    ("CPATH", "outside2"),
                ];
                let (name, value) = self.rng.choice(variables).unwrap();
                self.p.set(name, value);
                (format!("{name}={value}"), true)
            }
            9 => {
                // Through a link, so that no variable changes.
                let name = self.rng.choice(["hip6", "hip7"]).unwrap();
                self.p
                    .command("ln")
                    .arg("-sfn")
                    .arg(Hip::named(name).root())
                    .arg("../rocm")
                    .ok();
                (format!("switch to {name}"), false)
            }
            10 => {
                self.write(path);
                self.save_during_a_build(path);
                (format!("save {path} during a build"), true)
            }
            _ => {
                self.write(path);
                (format!("edit or add {path}"), true)
            }
        }
    }

    fn save_during_a_build(&mut self, path: &'static str) {
        let mut cargo = self
            .p
            .cargo_command("check")
            .stderr(std::process::Stdio::null())
            .spawn()
            .unwrap();
        let compiles = format!("{}.*/steps/", self.p.root.display());
        wait_until("a compiler starts", || {
            cargo.try_wait().unwrap().is_some()
                || self
                    .p
                    .command("pgrep")
                    .args(["-f", &compiles])
                    .run()
                    .status
                    .success()
        });
        std::thread::sleep(std::time::Duration::from_millis(self.rng.u64(..150)));
        self.write(path);
        cargo.wait().unwrap();
    }
}

on!(random_changes_give_what_a_clean_build_gives: hip7);
fn random_changes_give_what_a_clean_build_gives(hip: Hip) {
    let number = |name: &str, default: u64| {
        std::env::var(name).map_or(default, |text| text.parse().unwrap())
    };
    let (seed, steps) = (number("HIP_MODEL_SEED", 1), number("HIP_MODEL_STEPS", 12));
    let mut model = Model {
        p: Project::new(hip).with_own_cache(),
        rng: Rng::with_seed(seed),
        choices: [0; 5],
        history: Vec::new(),
    };
    let (p, link) = (&mut model.p, |p: &Project| p.root.join("rocm"));
    std::os::unix::fs::symlink(hip.root(), link(p)).unwrap();
    p.set("ROCM_PATH", link(p))
        .set("HIPFLAGS", "-DFLAG=1")
        .set("CPATH", "outside1");
    p.app
        .write("outside1/outside.h", "#define OUTSIDE 100")
        .write("outside2/outside.h", "#define OUTSIDE 200");
    p.app
        .write("kernels/sub/.keep", "")
        .write("first/.keep", "");
    [SOURCES[0], SOURCES[1], HEADERS[2]]
        .into_iter()
        .for_each(|path| model.write(path));
    model.write_settings();

    let (mut log, mut successes) = (Vec::new(), 0);
    for step in 0..steps {
        let (change, cargo_sees_it) = model.change();
        let line = if cargo_sees_it && model.rng.bool() {
            "check"
        } else {
            "hip check"
        };
        log.push(format!("{step}: {change}, then `cargo {line}`"));
        let p = &model.p;
        let device_code = |run: Run| {
            let describe = |code: &CodeObject| format!("{}\n{}", code.arch, code.machine_code(hip));
            run.status
                .success()
                .then(|| p.code_objects().iter().map(describe).collect::<Vec<_>>())
        };
        let incremental = device_code(p.cargo(line));
        let clean = device_code(
            p.script_command("clean")
                .env("HIP_BUILD_CACHE", "off")
                .env("HIP_BUILD_PRECOMPILE", "0")
                .run(),
        );
        std::fs::remove_dir_all(p.root.join("clean")).unwrap();
        assert!(incremental == clean, "seed {seed}:\n{}", log.join("\n"));
        successes += u64::from(clean.is_some());
    }
    println!("{successes} of {steps} builds succeeded, and the rest failed as the clean build did");
    assert!(successes * 2 > steps);
}
