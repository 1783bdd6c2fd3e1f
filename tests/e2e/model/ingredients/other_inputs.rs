//! Files that a compile or a device link reads, and that are not headers.

use super::super::tree::Entry;
use super::super::world::World;
use super::{BROKEN, Ingredient, MAY_APPEAR, NEEDED, USUAL};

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
    chance: USUAL,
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
    chance: USUAL,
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
    chance: USUAL,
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
    chance: USUAL,
    dials: &[("flags.rsp", NEEDED)],
    add: |w, at| {
        w.add_flags(&["@flags.rsp"]);
        w.write("flags.rsp", option_with_value("-DRESPONSE", at[0]));
        w.show("response", "RESPONSE");
    },
};

/// Clang opens the inner file itself.
pub const CONFIG_FILE: Ingredient = Ingredient {
    name: "config-file",
    chance: USUAL,
    dials: &[("outer.cfg", NEEDED), ("inner.cfg", NEEDED)],
    add: |w, at| {
        w.add_flags(&["--config=./outer.cfg"]);
        let outer = option_with_value("-DOUTER_CONFIG", at[0]);
        w.write("outer.cfg", outer + "@inner.cfg\n");
        w.write("inner.cfg", option_with_value("-DINNER_CONFIG", at[1]));
        w.show("config", "OUTER_CONFIG * 10 + INNER_CONFIG");
    },
};

fn write_library(w: &mut World, dir: &str, value: u32) {
    let ir = format!(
        "target datalayout = \"e-p:64:64-p1:64:64-A5-G1\"\n\
         target triple = \"amdgcn-amd-amdhsa\"\n\
         @model_library = protected addrspace(1) global i32 {value}\n"
    );
    w.put(&format!("{dir}/libvalue.a"), Entry::Archive(ir));
}

pub const DEVICE_LIBRARY: Ingredient = Ingredient {
    name: "device-library",
    chance: USUAL,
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
    chance: USUAL,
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
    chance: USUAL,
    dials: &[("link.rsp", NEEDED)],
    add: |w, at| {
        w.add_linker_options(&["@link.rsp"]);
        let text = option_with_value("--defsym=model_link_response", at[0]);
        w.write("link.rsp", text);
    },
};
