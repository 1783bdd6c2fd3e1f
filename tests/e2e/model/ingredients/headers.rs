//! The ways in which a source can come by a header.

use super::super::tree::Entry;
use super::super::world::{DRIVERS_OUT_DIR, Source, World};
use super::{BROKEN, Ingredient, MAY_APPEAR, NEEDED, ONLY_WHEN_DEALT, VERSIONS};

/// Has every source include a header, and show the macro of this name that it defines.
fn include(w: &mut World, header: &str, name: &str) {
    w.code += &format!("#include {header}\n");
    w.show(&name.to_lowercase(), name);
}

fn define(w: &mut World, path: &str, name: &str, value: u32) {
    w.write(path, format!("#define {name} {value}\n"));
}

/// Writes a header for a dial that is [`NEEDED`].
fn define_unless_broken(w: &mut World, path: &str, name: &str, position: u32) {
    if position != BROKEN {
        define(w, path, name, position);
    }
}

/// Writes a header for a dial that is [`MAY_APPEAR`], with a value that `base` sets apart.
fn define_if_present(w: &mut World, path: &str, name: &str, base: u32, position: u32) {
    if position != 0 {
        define(w, path, name, base + position);
    }
}

/// The folder of the system's headers. HIP's headers need the real one, so they get a later one.
fn system_dirs(w: &mut World) -> [String; 2] {
    let root = w.on_machine("sysroot");
    let dirs = ["usr/local/include", "usr/include"].map(|dir| format!("{root}/{dir}"));
    if w.has_hip_headers {
        w.add_flags(&["-idirafter", &dirs[0], "-idirafter", &dirs[1]]);
    } else {
        w.add_flags(&[&format!("--sysroot={root}")]);
    }
    dirs
}

/// A source that has code before its includes cannot use what was precompiled for the others.
fn define_before_includes(w: &mut World, position: u32) {
    if position != 0 {
        w.units[0].sources[0].first_lines = "#define COMES_FIRST\n";
    }
}

pub const HIP_HEADERS: Ingredient = Ingredient {
    name: "hip-headers",
    chance: ONLY_WHEN_DEALT,
    dials: &[("a #define before them", 2)],
    add: |w, at| {
        define_before_includes(w, at[0]);
        w.has_hip_headers = true;
        w.first_lines += "#include <hip/hip_runtime.h>\n";
    },
};

pub const PRECOMPILED: Ingredient = Ingredient {
    name: "precompiled",
    chance: ONLY_WHEN_DEALT,
    dials: &[
        ("inner/inner.h", NEEDED),
        ("include/inner.h", MAY_APPEAR),
        ("a #define before it", 2),
    ],
    add: |w, at| {
        // A header is precompiled only if several sources would use it.
        let second_user = Source::new("kernels/c.hip", String::new());
        w.units[0].sources.push(second_user);
        define_before_includes(w, at[2]);
        w.add_key("precompile = ['include/common.h']", &[]);
        w.first_lines += "#include <common.h>\n";
        let text = "#pragma once\n#include \"inner.h\"\nconstexpr int common() {\n\
                    #ifdef COMES_FIRST\nreturn -INNER - 1;\n#endif\nreturn INNER;\n}\n";
        w.write("include/common.h", text);
        w.include.push("inner".into());
        w.write("inner/.keep", "");
        define_unless_broken(w, "inner/inner.h", "INNER", at[0]);
        define_if_present(w, "include/inner.h", "INNER", 10, at[1]);
        w.show("precompiled", "common()");
    },
};

/// Each pass reads a header that the others do not.
pub const PER_PASS: Ingredient = Ingredient {
    name: "per-pass",
    chance: ONLY_WHEN_DEALT,
    dials: &[
        ("gfx90a.h", NEEDED),
        ("gfx942.h", NEEDED),
        ("host.h", NEEDED),
    ],
    add: |w, at| {
        w.archs = vec!["gfx90a", "gfx942"];
        for (pass, position) in ["gfx90a", "gfx942", "host"].iter().zip(at) {
            define_unless_broken(w, &format!("include/{pass}.h"), "PER_PASS", *position);
        }
        let choice = "#if __gfx90a__\n#include <gfx90a.h>\n#elif __gfx942__\n\
                      #include <gfx942.h>\n#else\n#include <host.h>\n#endif\n";
        w.write("include/per_pass.h", choice);
        include(w, "<per_pass.h>", "PER_PASS");
    },
};

pub const SEARCH_PATH: Ingredient = Ingredient {
    name: "search-path",
    chance: 10,
    dials: &[
        ("second/v.h", NEEDED),
        ("first/v.h", MAY_APPEAR),
        ("kernels/v.h", MAY_APPEAR),
        ("reversed", 2),
    ],
    add: |w, at| {
        let mut dirs = ["first".to_owned(), "second".to_owned()];
        dirs.rotate_left(at[3] as usize);
        w.include.extend(dirs);
        define_unless_broken(w, "second/v.h", "SEARCHED", at[0]);
        define_if_present(w, "first/v.h", "SEARCHED", 10, at[1]);
        define_if_present(w, "kernels/v.h", "SEARCHED", 20, at[2]);
        include(w, "\"v.h\"", "SEARCHED");
    },
};

/// A folder that a flag names in an unusual way.
pub const SEARCH_FLAG: Ingredient = Ingredient {
    name: "search-flag",
    chance: ONLY_WHEN_DEALT,
    dials: &[("late/f.h", VERSIONS), ("early/f.h", MAY_APPEAR)],
    add: |w, at| {
        w.add_flags(&["--include-directory=early", "-Ilate"]);
        define(w, "late/f.h", "BY_FLAG", at[0]);
        define_if_present(w, "early/f.h", "BY_FLAG", 10, at[1]);
        include(w, "<f.h>", "BY_FLAG");
    },
};

pub const FOLDER_IN_THE_WAY: Ingredient = Ingredient {
    name: "folder-in-the-way",
    chance: ONLY_WHEN_DEALT,
    dials: &[("near/tile is a file", MAY_APPEAR)],
    add: |w, at| {
        w.include.extend(["near".into(), "far".into()]);
        define(w, "far/tile", "TILE", 0);
        define_if_present(w, "near/tile", "TILE", 10, at[0]);
        if at[0] == 0 {
            w.write("near/tile/other.h", "");
        }
        include(w, "<tile>", "TILE");
    },
};

/// `-include` looks in the working folder first.
pub const FORCED: Ingredient = Ingredient {
    name: "forced",
    chance: ONLY_WHEN_DEALT,
    dials: &[("include/forced.h", NEEDED), ("forced.h", MAY_APPEAR)],
    add: |w, at| {
        w.add_flags(&["-include", "forced.h"]);
        define_unless_broken(w, "include/forced.h", "FORCED", at[0]);
        define_if_present(w, "forced.h", "FORCED", 10, at[1]);
        w.show("forced", "FORCED");
    },
};

pub const OUTSIDE: Ingredient = Ingredient {
    name: "outside",
    chance: ONLY_WHEN_DEALT,
    dials: &[
        ("CPATH", 2),
        ("the machine's outside.h", NEEDED),
        ("../outside/outside.h", MAY_APPEAR),
    ],
    add: |w, at| {
        let dirs = ["opt/one", "opt/two"].map(|dir| w.on_machine(dir));
        w.variables.push(("CPATH", dirs[at[0] as usize].clone()));
        define_unless_broken(w, &format!("{}/outside.h", dirs[0]), "OUTSIDE", at[1]);
        define(w, &format!("{}/outside.h", dirs[1]), "OUTSIDE", 20);
        w.include.push("../outside".into());
        define_if_present(w, "../outside/outside.h", "OUTSIDE", 10, at[2]);
        include(w, "<outside.h>", "OUTSIDE");
    },
};

pub const SYSTEM_PATH: Ingredient = Ingredient {
    name: "system-path",
    chance: ONLY_WHEN_DEALT,
    dials: &[
        ("usr/include/s.h", NEEDED),
        ("usr/local/include/s.h", MAY_APPEAR),
        ("usr/include/lib/s.h", MAY_APPEAR),
    ],
    add: |w, at| {
        let [local, usr] = system_dirs(w);
        w.write(&format!("{usr}/lib/all.h"), "#include \"s.h\"\n");
        define_unless_broken(w, &format!("{usr}/s.h"), "SYSTEM", at[0]);
        define_if_present(w, &format!("{local}/s.h"), "SYSTEM", 10, at[1]);
        define_if_present(w, &format!("{usr}/lib/s.h"), "SYSTEM", 20, at[2]);
        include(w, "<lib/all.h>", "SYSTEM");
    },
};

fn asks_for(header: &str, name: &str) -> String {
    format!("#if __has_include({header})\n#define {name} 1\n#else\n#define {name} 0\n#endif\n")
}

pub const HAS_INCLUDE: Ingredient = Ingredient {
    name: "has-include",
    chance: ONLY_WHEN_DEALT,
    dials: &[("include/extra/x.h", 2), ("kernels/extra/x.h", 2)],
    add: |w, at| {
        w.code += &asks_for("\"extra/x.h\"", "HAS_EXTRA");
        w.show("has_extra", "HAS_EXTRA");
        define_if_present(w, "include/extra/x.h", "UNUSED", 0, at[0]);
        define_if_present(w, "kernels/extra/x.h", "UNUSED", 0, at[1]);
    },
};

pub const SYSTEM_HAS_INCLUDE: Ingredient = Ingredient {
    name: "system-has-include",
    chance: ONLY_WHEN_DEALT,
    dials: &[("include/plug/in.h", 2), ("usr/include/plug/in.h", 2)],
    add: |w, at| {
        let [_, usr] = system_dirs(w);
        let asks = asks_for("<plug/in.h>", "HAS_PLUGIN");
        w.write(&format!("{usr}/asks.h"), asks);
        define_if_present(w, "include/plug/in.h", "UNUSED", 0, at[0]);
        define_if_present(w, &format!("{usr}/plug/in.h"), "UNUSED", 0, at[1]);
        include(w, "<asks.h>", "HAS_PLUGIN");
    },
};

/// Writes two folders with a header, and returns the one that `at[0]` chooses.
fn two_folders(w: &mut World, dir: &str, name: &str, at: &[u32]) -> String {
    define_unless_broken(w, &format!("{dir}/1/l.h"), name, at[1]);
    define(w, &format!("{dir}/2/l.h"), name, 10 + at[2]);
    format!("{dir}/{}", at[0] + 1)
}

const LINK_DIALS: &[(&str, u32)] = &[("target", 2), ("1/l.h", NEEDED), ("2/l.h", VERSIONS)];

pub const LINK: Ingredient = Ingredient {
    name: "link",
    chance: ONLY_WHEN_DEALT,
    dials: LINK_DIALS,
    add: |w, at| {
        let target = two_folders(w, "third-party", "LINKED", at);
        w.put("include/linked", Entry::Link(format!("../{target}")));
        include(w, "<linked/l.h>", "LINKED");
    },
};

pub const OUT_DIR_LINK: Ingredient = Ingredient {
    name: "out-dir-link",
    chance: ONLY_WHEN_DEALT,
    dials: LINK_DIALS,
    add: |w, at| {
        let target = two_folders(w, "vendor", "VENDORED", at);
        w.script.push(format!("link {target}"));
        let link = Entry::Link(format!("../app/{target}"));
        w.put(&format!("{DRIVERS_OUT_DIR}/library"), link);
        include(w, "<library/l.h>", "VENDORED");
    },
};

pub const GENERATED: Ingredient = Ingredient {
    name: "generated",
    chance: ONLY_WHEN_DEALT,
    dials: &[("its text", NEEDED), ("include/generated.h", MAY_APPEAR)],
    add: |w, at| {
        if at[0] != BROKEN {
            let text = format!("#define GENERATED {}", at[0]);
            w.script.push(format!("generate {text}"));
            w.write(&format!("{DRIVERS_OUT_DIR}/generated.h"), text);
        }
        define_if_present(w, "include/generated.h", "GENERATED", 10, at[1]);
        include(w, "<generated.h>", "GENERATED");
    },
};

/// The list of headers names a file that does not exist.
pub const OVERLAY: Ingredient = Ingredient {
    name: "overlay",
    chance: ONLY_WHEN_DEALT,
    dials: &[("real.h", NEEDED)],
    add: |w, at| {
        w.add_flags(&["-ivfsoverlay", "overlay.yaml"]);
        let overlay = "{ 'version': 0, 'use-external-names': false, 'roots': [\n\
            { 'type': 'file', 'name': '/virtual/o.h', 'external-contents': 'real.h' } ] }\n";
        w.write("overlay.yaml", overlay);
        define_unless_broken(w, "real.h", "OVERLAID", at[0]);
        include(w, "\"/virtual/o.h\"", "OVERLAID");
    },
};
