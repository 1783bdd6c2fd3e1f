//! The reference: one command of clang's driver for each unit. Nothing here comes from hip-build.

use std::process::Command;

use hip_tests::*;

use super::symbols::Symbols;
use super::world::{DRIVERS_OUT_DIR, Unit, World};

pub struct Expected {
    /// `None` if the build must fail.
    pub symbols: Option<Symbols>,
    /// Why a unit, or the program, cannot be built.
    pub errors: String,
    pub commands: Vec<String>,
}

pub fn build(world: &World, project: &Project) -> Expected {
    let mut expected = Expected {
        symbols: Some(Symbols::default()),
        errors: String::new(),
        commands: Vec::new(),
    };
    if world.lacks_module {
        expected.symbols = None;
        expected.errors += "the program includes a module that no unit makes\n";
    }
    let output = project.root.join("drivers-output");
    for unit in &world.units {
        let Some(symbols) = &mut expected.symbols else {
            break;
        };
        let mut command = command(world, unit);
        expected.commands.push(format!("{command:?}"));
        command.arg("-o").arg(&output).current_dir(&project.app.dir);
        let run = command.run();
        if run.status.success() {
            symbols.add(&output);
            continue;
        }
        expected.errors += &format!("{}\n{}", run.status, run.stderr);
        if !unit.is_optional {
            expected.symbols = None;
        }
    }
    expected
}

fn command(world: &World, unit: &Unit) -> Command {
    let mut command = world.hip.driver();
    command.envs(world.variables.iter().cloned());
    for arch in &world.archs {
        command.arg(format!("--offload-arch={arch}"));
    }
    for dir in &world.include {
        command.arg(format!("-I{dir}"));
    }
    command.arg(format!("-I{DRIVERS_OUT_DIR}"));
    let is_rdc = world.driver_flags.iter().any(|flag| *flag == "-fgpu-rdc");
    if !is_rdc {
        command.args(world.hip.linking_flag(false));
    }
    command.args(&world.flags).args(&world.driver_flags);
    for option in &world.linker_options {
        command.args(["-Xoffload-linker", option]);
    }
    if unit.is_module {
        // It has one source, and with RDC the driver would stop at bitcode.
        command.args(["--cuda-device-only", "-fno-gpu-rdc"]);
    } else {
        command.args(["--hip-link", "-shared", "-nostdlib", "-no-hip-rt"]);
    }
    command.args(["-x", "hip"]);
    command.args(unit.sources.iter().map(|source| source.path));
    command
}
