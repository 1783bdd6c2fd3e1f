//! Sources, units, settings and tools.

use super::super::world::{Source, Unit};
use super::{ALWAYS, BROKEN, Ingredient, MAY_APPEAR, NEEDED, ONLY_WHEN_DEALT, VERSIONS};

fn source(path: &'static str, version: u32) -> Source {
    let code = match version {
        BROKEN => "#error not finished".into(),
        _ => format!("SHOW(own, {version})\nKERNEL(kernel, *x = y / {version}.3f)"),
    };
    Source::new(path, code)
}

fn library(source: Source) -> Unit {
    Unit {
        sources: vec![source],
        ..Unit::default()
    }
}

pub const SOURCES: Ingredient = Ingredient {
    name: "source",
    chance: ALWAYS,
    dials: &[("a.hip", NEEDED)],
    add: |w, at| w.units.push(library(source("kernels/a.hip", at[0]))),
};

pub const MORE_SOURCES: Ingredient = Ingredient {
    name: "more-sources",
    chance: 15,
    dials: &[("b.hip", NEEDED), ("its place", 4)],
    add: |w, at| {
        let places = ["kernels/b.hip", "kernels/sub/b.hip", "src/b.hip"];
        if let Some(path) = places.get(at[1] as usize) {
            w.units[0].sources.push(source(path, at[0]));
        }
    },
};

pub const SETTINGS: Ingredient = Ingredient {
    name: "settings",
    chance: 10,
    dials: &[("archs", 3), ("define", VERSIONS), ("tuning", 4)],
    add: |w, at| {
        let archs: [&[&str]; 3] = [&["gfx90a"], &["gfx942"], &["gfx90a", "gfx942"]];
        w.archs = archs[at[0] as usize].into();
        let key = format!("defines = {{ DEFINED = {} }}", at[1]);
        w.add_key(&key, &[&format!("-DDEFINED={}", at[1])]);
        w.show("defined", "DEFINED");
        // Its code shows the level of optimisation.
        w.code += "KERNEL(loop, for (int i = 0; i < int(y); i++) x[i] += y)\n";
        let option = "-amdgpu-kernarg-preload-count=16";
        match at[2] {
            1 => w.add_flags(&["-ffast-math"]),
            2 => w.add_key("opt-level = 1", &["-O1"]),
            3 => w.add_key(&format!("mllvm = [{option:?}]"), &["-mllvm", option]),
            _ => {}
        }
    },
};

pub const RDC: Ingredient = Ingredient {
    name: "rdc",
    chance: 40,
    dials: &[("off", 2)],
    add: |w, at| {
        match at[0] {
            0 => w.add_key("rdc = true", &["-fgpu-rdc"]),
            _ => w.add_key("rdc = false", &[]),
        }
        // Not in every source, since the driver builds a module without RDC.
        w.units[0].sources[0].code += "\n#ifdef __CLANG_RDC__\nSHOW(rdc, 1)\n#endif";
    },
};

pub const HIPFLAGS: Ingredient = Ingredient {
    name: "hipflags",
    chance: ONLY_WHEN_DEALT,
    dials: &[("value", NEEDED)],
    add: |w, at| {
        w.show("from_variable", "FROM_VARIABLE");
        if at[0] != BROKEN {
            let flag = format!("-DFROM_VARIABLE={}", at[0]);
            w.variables.push(("HIPFLAGS", flag.clone()));
            w.driver_flags.push(flag);
        }
    },
};

/// It is chosen by a link, so no variable changes.
pub const TOOLCHAIN: Ingredient = Ingredient {
    name: "toolchain",
    chance: ONLY_WHEN_DEALT,
    dials: &[("older", 2)],
    add: |w, at| {
        w.hip = hip_tests::Hip::named(["hip7", "hip6"][at[0] as usize]);
        w.show("clang", "__clang_major__");
    },
};

pub const CCACHE: Ingredient = Ingredient {
    name: "ccache",
    chance: 20,
    dials: &[],
    add: |w, _| {
        w.variables.push(("HIP_BUILD_LAUNCHER", "ccache".into()));
        w.uses_ccache = true;
    },
};

pub const SECOND_UNIT: Ingredient = Ingredient {
    name: "second-unit",
    chance: 10,
    dials: &[("d.hip", NEEDED), ("its name", 3)],
    add: |w, at| {
        if let Some(name) = ["second", "renamed"].get(at[1] as usize) {
            w.script.push(format!("library {name}"));
            w.units.push(library(source("other/d.hip", at[0])));
        }
    },
};

/// The script makes it with `try_compile`, and goes on if that fails.
pub const MODULE: Ingredient = Ingredient {
    name: "module",
    chance: 10,
    dials: &[
        ("m.hip", NEEDED),
        ("its header", MAY_APPEAR),
        ("its name", 4),
        ("included even if it failed", 2),
    ],
    add: |w, at| {
        let mut source = source("other/m.hip", at[0]);
        source.code += "\n#include <module.h>\nSHOW(header, MODULE)";
        if at[1] != 1 {
            w.write("include/module.h", format!("#define MODULE {}", at[1]));
        }
        // What the script calls it, and what the program does.
        let names = [
            ("one", "one"),
            ("two", "two"),
            ("two", "one"),
            ("one", "two"),
        ];
        let (built, included) = names[at[2] as usize];
        w.lacks_module = built != included;
        w.script.push(format!("module {built}"));

        let is_optional = at[3] == 0 && !w.lacks_module;
        if is_optional {
            w.main += "#[cfg(module_was_built)] ";
        }
        w.main += &format!(
            "{{ mod m {{ include!(concat!(env!(\"OUT_DIR\"), \"/{included}.rs\")); }} \
             std::hint::black_box(m::BUNDLE); }}"
        );
        w.units.push(Unit {
            sources: vec![source],
            is_module: true,
            is_optional,
        });
    },
};
