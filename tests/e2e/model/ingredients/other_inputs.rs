//! Files that a compile or a device link reads, and that are not headers.

use super::super::tree::Entry;
use super::super::world::World;
use super::{BROKEN, Ingredient, MAY_APPEAR, NEEDED, ONLY_WHEN_DEALT};

/// Writes four bytes for a dial that is [`NEEDED`].
fn write_bytes(w: &mut World, path: &str, position: u32) {
    if position != BROKEN {
        w.write(path, format!("{position}\0\0\0"));
    }
}

/// The text of a file of options, for a dial that is [`NEEDED`].
fn option_with_value(option: &str, position: u32) -> String {
    match position {
        BROKEN => "--no-such-option\n".into(),
        value => format!("{option}={value}\n"),
    }
}

/// With RDC, it is the linker that reads the device code's file.
pub const INCBIN: Ingredient = Ingredient {
    name: "incbin",
    chance: ONLY_WHEN_DEALT,
    dials: &[("host.bin", NEEDED), ("device.bin", NEEDED)],
    add: |w, at| {
        write_bytes(w, "data/host.bin", at[0]);
        write_bytes(w, "data/device.bin", at[1]);
        w.code += r#"HOST_BYTES(bytes, ".incbin \"data/host.bin\"")
            KERNEL(incbin, asm volatile(".incbin \"data/device.bin\""))
        "#;
    },
};

pub const EMBED: Ingredient = Ingredient {
    name: "embed",
    chance: ONLY_WHEN_DEALT,
    dials: &[("lower/e.bin", NEEDED), ("upper/e.bin", MAY_APPEAR)],
    add: |w, at| {
        w.add_flags(&["--embed-dir=upper", "--embed-dir=lower"]);
        write_bytes(w, "lower/e.bin", at[0]);
        if at[1] != 0 {
            w.write("upper/e.bin", (5 + at[1]).to_string());
        }
        w.code += "constexpr char embedded[] = {\n#embed <e.bin>\n};\n";
        w.show("embed", "embedded[0]");
    },
};

/// The assembler puts the directive together, so no text shows it.
pub const EXTRA_INPUT: Ingredient = Ingredient {
    name: "extra-input",
    chance: ONLY_WHEN_DEALT,
    dials: &[("table.bin", NEEDED)],
    add: |w, at| {
        w.add_key("extra-inputs = ['tables']", &[]);
        write_bytes(w, "tables/table.bin", at[0]);
        w.code += r#"HOST_BYTES(table, ".irp d,bin\n.inc\\d \"tables/table.bin\"\n.endr")
        "#;
    },
};

pub const RESPONSE_FILE: Ingredient = Ingredient {
    name: "response-file",
    chance: ONLY_WHEN_DEALT,
    dials: &[("driver.rsp", NEEDED), ("front-end.rsp", NEEDED)],
    add: |w, at| {
        w.add_flags(&["@driver.rsp", "-Wp,@front-end.rsp"]);
        w.write("driver.rsp", option_with_value("-DDRIVER", at[0]));
        w.write("front-end.rsp", option_with_value("-DFRONT_END", at[1]));
        w.show("response", "DRIVER * 10 + FRONT_END");
    },
};

/// Clang opens the inner file itself.
pub const CONFIG_FILE: Ingredient = Ingredient {
    name: "config-file",
    chance: ONLY_WHEN_DEALT,
    dials: &[("outer.cfg", NEEDED), ("inner.cfg", NEEDED)],
    add: |w, at| {
        w.add_flags(&["--config=./outer.cfg"]);
        let outer = option_with_value("-DOUTER_CONFIG", at[0]);
        w.write("outer.cfg", outer + "@inner.cfg\n");
        w.write("inner.cfg", option_with_value("-DINNER_CONFIG", at[1]));
        w.show("config", "OUTER_CONFIG * 10 + INNER_CONFIG");
    },
};

/// Clang reads it with no flag that names it.
pub const DEFAULT_CONFIG: Ingredient = Ingredient {
    name: "default-config",
    chance: ONLY_WHEN_DEALT,
    dials: &[("clang++.cfg", MAY_APPEAR), ("CLANG_NO_DEFAULT_CONFIG", 2)],
    add: |w, at| {
        w.add_flags(&["--config-user-dir=config"]);
        if at[0] != 0 {
            w.write("config/clang++.cfg", format!("-DBY_DEFAULT={}", at[0]));
        }
        if at[1] != 0 {
            w.variables.push(("CLANG_NO_DEFAULT_CONFIG", "1".into()));
        }
        w.code += "#ifndef BY_DEFAULT\n#define BY_DEFAULT 0\n#endif\n";
        w.show("by_default", "BY_DEFAULT");
    },
};

/// The front end links it in, as it does ROCm's device libraries.
pub const BUILTIN_BITCODE: Ingredient = Ingredient {
    name: "builtin-bitcode",
    chance: ONLY_WHEN_DEALT,
    dials: &[("builtin.bc", NEEDED)],
    add: |w, at| {
        w.add_flags(&["-Xclang", "-mlink-builtin-bitcode", "-Xclang", "builtin.bc"]);
        if at[0] != BROKEN {
            let ir = format!("define i32 @builtin() {{ ret i32 {} }}", at[0]);
            w.put("builtin.bc", Entry::Bitcode(ir));
        }
        w.code += "extern \"C\" __device__ int builtin();\nKERNEL(builtin, *x = builtin())\n";
    },
};

/// Nothing refers to its variable, so the link would drop one that is not marked as used.
fn write_library(w: &mut World, dir: &str, value: u32) {
    let ir = format!(
        "target datalayout = \"e-p:64:64-p1:64:64-A5-G1\"\n\
         target triple = \"amdgcn-amd-amdhsa\"\n\
         @model_library = protected addrspace(1) global i32 {value}\n\
         @llvm.used = appending addrspace(1) global [1 x ptr] \
         [ptr addrspacecast (ptr addrspace(1) @model_library to ptr)], section \"llvm.metadata\"\n"
    );
    w.put(&format!("{dir}/libvalue.a"), Entry::Archive(ir));
}

pub const DEVICE_LIBRARY: Ingredient = Ingredient {
    name: "device-library",
    chance: ONLY_WHEN_DEALT,
    dials: &[("lib/libvalue.a", NEEDED), ("new/libvalue.a", MAY_APPEAR)],
    add: |w, at| {
        w.add_linker_options(&["-Lnew", "-Llib", "--undefined=model_library", "-lvalue"]);
        if at[0] != BROKEN {
            write_library(w, "lib", at[0]);
        }
        if at[1] != 0 {
            write_library(w, "new", 10 + at[1]);
        }
    },
};

pub const LINKER_SCRIPT: Ingredient = Ingredient {
    name: "linker-script",
    chance: ONLY_WHEN_DEALT,
    dials: &[("outer.ld", NEEDED), ("inner.ld", NEEDED), ("spelling", 2)],
    add: |w, at| {
        let line = |name: &str, position: u32| match position {
            BROKEN => "ASSERT(0, \"broken\");\n".to_owned(),
            value => format!("model_{name} = {value};\n"),
        };
        w.add_linker_options(&[["-Touter.ld", "--script=outer.ld"][at[2] as usize]]);
        w.write("outer.ld", line("outer", at[0]) + "INCLUDE inner.ld\n");
        w.write("inner.ld", line("inner", at[1]));
    },
};

pub const LINKER_RESPONSE_FILE: Ingredient = Ingredient {
    name: "linker-response-file",
    chance: ONLY_WHEN_DEALT,
    dials: &[("link.rsp", NEEDED)],
    add: |w, at| {
        w.add_linker_options(&["@link.rsp"]);
        let text = option_with_value("--defsym=model_link_response", at[0]);
        w.write("link.rsp", text);
    },
};
