//! Arithmetic that runs once for each active lane.

use super::decode::{Instruction, Operand};
use super::wave::Wave;

/// For a test such as `lt_i32`.
pub fn compare(test: &str, a: u64, b: u64) -> Option<bool> {
    let (relation, kind) = test.split_once('_')?;
    let order = match kind {
        "u16" => (a as u16).cmp(&(b as u16)),
        "u32" => (a as u32).cmp(&(b as u32)),
        "i32" => (a as i32).cmp(&(b as i32)),
        "u64" => a.cmp(&b),
        "i64" => (a as i64).cmp(&(b as i64)),
        _ => return None,
    };
    Some(match relation {
        "eq" => order.is_eq(),
        "ne" | "lg" => order.is_ne(),
        "lt" => order.is_lt(),
        "le" => order.is_le(),
        "gt" => order.is_gt(),
        "ge" => order.is_ge(),
        _ => return None,
    })
}

pub fn execute(wave: &mut Wave, instruction: &Instruction) {
    let (operands, name) = (instruction.operands(), &instruction.name["v_".len()..]);
    if name == "readfirstlane_b32" || name == "readlane_b32" {
        let lane = operands
            .get(2)
            .map(|&lane| wave.get(lane, 0) as usize)
            .or(wave.active_lanes().next());
        return wave.set(operands[0], 0, wave.get(operands[1], lane.unwrap_or(0)));
    }
    let test = name.strip_prefix("cmp_");
    let has_carry =
        name.contains("_co_") || name.starts_with("mad_u64") || name.starts_with("mad_i64");
    let sources = &operands[1 + usize::from(has_carry)..];
    let mut mask = 0;
    for lane in wave.active_lanes() {
        let source = |at: usize| match sources.get(at) {
            Some(Operand::Float(value)) if name.ends_with("_f64") => value.to_bits(),
            Some(Operand::Float(_)) if name.ends_with("_f16") => instruction.unsupported(),
            operand => operand.map_or(0, |&operand| wave.get(operand, lane)),
        };
        let (inputs, old) = ([0, 1, 2].map(source), wave.get(operands[0], lane));
        if let Some(test) = test {
            mask |= u64::from(
                compare(test, inputs[0], inputs[1]).unwrap_or_else(|| instruction.unsupported()),
            ) << lane;
            continue;
        }
        let value = integer(name, inputs, lane).or_else(|| float(name, inputs, old, sources));
        let value = value.unwrap_or_else(|| instruction.unsupported());
        mask |= (value >> 32 & u64::from(name.contains("_co_"))) << lane;
        wave.set(operands[0], lane, value);
    }
    if test.is_some() || has_carry {
        wave.set(operands[usize::from(has_carry)], 0, mask);
    }
}

/// A carry is left in bit 32.
fn integer(name: &str, [a, b, c]: [u64; 3], lane: usize) -> Option<u64> {
    let [x, y] = [a, b].map(|value| u64::from(value as u32));
    let (lanes_below, own_bit) = ((1 << lane) - 1, c >> lane & 1);
    Some(match name {
        "mov_b32" | "mov_b64" => a,
        "pk_mov_b32" => b >> 32 << 32 | x,
        "cndmask_b32" => [a, b][own_bit as usize],
        "and_b32" => a & b,
        "or_b32" => a | b,
        "xor_b32" => a ^ b,
        "or3_b32" => a | b | c,
        "add_u32" | "add_co_u32" => x + y,
        "addc_co_u32" => x + y + own_bit,
        "sub_u32" => x.wrapping_sub(y),
        "subrev_u32" => y.wrapping_sub(x),
        "add3_u32" => (x + y).wrapping_add(c),
        "mul_lo_u32" => x * y,
        "mul_u32_u24" | "mad_u32_u24" => ((x & 0xff_ffff) * (y & 0xff_ffff)).wrapping_add(c),
        "mad_u64_u32" => (x * y).wrapping_add(c),
        "mad_i64_i32" => c.wrapping_add_signed(i64::from(x as i32) * i64::from(y as i32)),
        "lshlrev_b32" => y << (a & 31),
        "lshlrev_b64" => b << (a & 63),
        "lshrrev_b32" => y >> (a & 31),
        "lshrrev_b16" => (y & 0xffff) >> (a & 15),
        "lshlrev_b16" => y << (a & 15) & 0xffff,
        "lshrrev_b64" => b >> (a & 63),
        "bfrev_b32" => (x as u32).reverse_bits().into(),
        "bfe_i32" => {
            let unused = 64 - (c & 31);
            ((x >> (b & 31)).checked_shl(unused as u32)? as i64 >> unused) as u64
        }
        "ashrrev_i32" => (y as i32 >> (a & 31)) as u64,
        "ashrrev_i64" => (b as i64 >> (a & 63)) as u64,
        "alignbit_b32" => (x << 32 | y) >> (c & 31),
        "lshl_add_u32" => (x << (b & 31)).wrapping_add(c),
        "lshl_add_u64" => (a << (b & 7)).wrapping_add(c),
        "add_lshl_u32" => (x + y) << (c & 31),
        "lshl_or_b32" => x << (b & 31) | c,
        "bfe_u32" => x >> (b & 31) & ((1 << (c & 31)) - 1),
        "mbcnt_lo_u32_b32" => u64::from((x & lanes_below).count_ones()) + y,
        "mbcnt_hi_u32_b32" => u64::from((x << 32 & lanes_below).count_ones()) + y,
        _ => return None,
    })
}

fn float(name: &str, inputs: [u64; 3], old: u64, sources: &[Operand]) -> Option<u64> {
    let single = |bits: u64| f32::from_bits(bits as u32);
    let ([x, y, z], [p, q, r]) = (inputs.map(single), inputs.map(f64::from_bits));
    let bits = |value: f32| u64::from(value.to_bits());
    let are_registers = sources
        .iter()
        .all(|source| matches!(source, Operand::Scalar { .. } | Operand::Vector { .. }));
    let packed = |half: &str| {
        let high = float(half, inputs.map(|input| input >> 32), 0, sources)?;
        Some(high << 32 | float(half, inputs, 0, sources)?).filter(|_| are_registers)
    };
    Some(match name {
        "add_f32" => bits(x + y),
        "sub_f32" => bits(x - y),
        "subrev_f32" => bits(y - x),
        "mul_f32" => bits(x * y),
        "fma_f32" => bits(x.mul_add(y, z)),
        "fmac_f32" => bits(x.mul_add(y, single(old))),
        "pk_add_f32" | "pk_mul_f32" | "pk_fma_f32" => packed(&name["pk_".len()..])?,
        "add_f64" => (p + q).to_bits(),
        "mul_f64" => (p * q).to_bits(),
        "fma_f64" => p.mul_add(q, r).to_bits(),
        "fmac_f64" => p.mul_add(q, f64::from_bits(old)).to_bits(),
        "cvt_f32_i32" => bits(inputs[0] as i32 as f32),
        "cvt_f32_u32" => bits(inputs[0] as u32 as f32),
        "cvt_i32_f32" => x as i32 as u64,
        "cvt_f64_f32" => f64::from(x).to_bits(),
        "cvt_f64_i32" => f64::from(inputs[0] as i32).to_bits(),
        // Moving the fields into place leaves the exponent 112 too low.
        "cvt_f32_f16" => {
            bits(single((inputs[0] & 0x8000) << 16 | (inputs[0] & 0x7fff) << 13) * 2f32.powi(112))
        }
        _ => return None,
    })
}
