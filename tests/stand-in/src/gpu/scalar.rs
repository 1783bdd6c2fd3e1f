//! Instructions that run once for a whole wavefront.

use super::decode::{EXEC, Instruction, VCC};
use super::vector::compare;
use super::wave::Wave;

pub fn execute(wave: &mut Wave, instruction: &Instruction) {
    let operands = instruction.operands();
    let [first, a, b] =
        [0, 1, 2].map(|at| operands.get(at).map_or(0, |&operand| wave.get(operand, 0)));
    let name = &instruction.name["s_".len()..];
    if let Some(is_taken) = branch(wave, name) {
        let distance = if is_taken {
            first as i16 as isize * 4
        } else {
            0
        };
        return wave.next = wave.next.wrapping_add_signed(distance);
    }
    if let Some(bit) = name
        .strip_prefix("bitcmp")
        .and_then(|rest| rest.strip_suffix("_b32"))
    {
        return wave.condition = (first >> (a & 31) & 1 == 1) == (bit == "1");
    }
    if let Some(test) = name.strip_prefix("cmp_").or(name.strip_prefix("cmpk_")) {
        let is_short = name.starts_with("cmpk_") && name.ends_with("i32");
        let right = if is_short { a as i16 as u64 } else { a };
        return wave.condition =
            compare(test, first, right).unwrap_or_else(|| instruction.unsupported());
    }

    let (x, y, carry, exec) = (a as u32, b as u32, wave.condition, wave.get(EXEC, 0));
    let width = if name.ends_with("64") {
        u64::MAX
    } else {
        u32::MAX.into()
    };
    let plain = |value: u64| (value, carry);
    let tested = |value: u64| (value, value & width != 0);
    let signed = |(value, overflowed): (i32, bool)| (value as u64, overflowed);
    let wide = |value: u64| (value, value >> 32 != 0);
    let (value, condition) = match name {
        "setpc_b64" => return wave.next = first as usize,
        "swappc_b64" => plain(std::mem::replace(&mut wave.next, a as usize) as u64),
        "getpc_b64" => plain(wave.next as u64),
        "mov_b32" | "mov_b64" => plain(a),
        "movk_i32" | "sext_i32_i16" => plain(a as i16 as u64),
        "brev_b32" => plain(x.reverse_bits().into()),
        "sext_i32_i8" => plain(a as i8 as u64),
        "cselect_b32" | "cselect_b64" => plain(if carry { a } else { b }),
        "mul_i32" => plain(x.wrapping_mul(y).into()),
        "mulk_i32" => plain(first.wrapping_mul(a as i16 as u64)),
        "mul_hi_u32" => plain((u64::from(x) * u64::from(y)) >> 32),
        "mul_hi_i32" => plain(((i64::from(x as i32) * i64::from(y as i32)) >> 32) as u64),
        "add_u32" => wide(u64::from(x) + u64::from(y)),
        "addc_u32" => wide(u64::from(x) + u64::from(y) + u64::from(carry)),
        "lshl1_add_u32" => wide((u64::from(x) << 1) + u64::from(y)),
        "lshl2_add_u32" => wide((u64::from(x) << 2) + u64::from(y)),
        "sub_u32" => wide(u64::from(x).wrapping_sub(y.into())),
        "subb_u32" => wide(u64::from(x).wrapping_sub(u64::from(y) + u64::from(carry))),
        "add_i32" => signed((x as i32).overflowing_add(y as i32)),
        "addk_i32" => signed((first as i32).overflowing_add((a as i16).into())),
        "sub_i32" => signed((x as i32).overflowing_sub(y as i32)),
        "min_u32" => (x.min(y).into(), x < y),
        "and_b32" | "and_b64" => tested(a & b),
        "or_b32" | "or_b64" => tested(a | b),
        "xor_b32" | "xor_b64" => tested(a ^ b),
        "andn2_b32" | "andn2_b64" => tested(a & !b),
        "not_b32" | "not_b64" => tested(!a),
        "lshl_b32" => tested((x << (y & 31)).into()),
        "lshl_b64" => tested(a << (y & 63)),
        "lshr_b32" => tested((x >> (y & 31)).into()),
        "lshr_b64" => tested(a >> (y & 63)),
        "ashr_i32" => tested((x as i32 >> (y & 31)) as u64),
        "ashr_i64" => tested((a as i64 >> (y & 63)) as u64),
        "bfe_u32" => tested((u64::from(x) >> (y & 31)) & ((1 << (y >> 16 & 63)) - 1)),
        "bfe_i32" | "bfe_i64" => {
            let unused = 64 - (y >> 16 & 127);
            tested((((a >> (y & 63)) << unused) as i64 >> unused) as u64)
        }
        "ff1_i32_b32" | "ff1_i32_b64" => plain(if a == 0 {
            u64::MAX
        } else {
            a.trailing_zeros().into()
        }),
        "bcnt1_i32_b32" | "bcnt1_i32_b64" => tested(a.count_ones().into()),
        "and_saveexec_b64" | "or_saveexec_b64" | "andn2_saveexec_b64" => {
            let mask = match name.split('_').next() {
                Some("and") => a & exec,
                Some("or") => a | exec,
                _ => a & !exec,
            };
            wave.set(EXEC, 0, mask);
            (exec, mask != 0)
        }
        _ => instruction.unsupported(),
    };
    wave.set(operands[0], 0, value);
    wave.condition = condition;
}

/// Whether a branch is taken.
fn branch(wave: &Wave, name: &str) -> Option<bool> {
    Some(match name {
        "branch" => true,
        "cbranch_scc0" => !wave.condition,
        "cbranch_scc1" => wave.condition,
        "cbranch_execz" => wave.get(EXEC, 0) == 0,
        "cbranch_execnz" => wave.get(EXEC, 0) != 0,
        "cbranch_vccz" => wave.get(VCC, 0) == 0,
        "cbranch_vccnz" => wave.get(VCC, 0) != 0,
        _ => return None,
    })
}
