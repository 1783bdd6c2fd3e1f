//! How many wavefronts of a kernel fit on one SIMD, at the best workgroup size that it allows.

pub struct Demand {
    /// As the kernel descriptor counts them.
    pub vgpr_blocks: u32,
    /// From gfx10, a workgroup can span the two compute units of a pair.
    pub uses_both_cus: bool,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub wavefront_size: u32,
    pub workgroup_size: u32,
}

/// For 64 lanes. With 32, there are twice as many VGPRs, in blocks twice as large.
struct Limits {
    waves: u32,
    vgprs: u32,
    vgpr_allocation: u32,
    vgprs_per_block: u32,
    lds_bytes: u32,
}

fn limits(processor: &str) -> Option<Limits> {
    let (waves, vgprs, vgpr_allocation, vgprs_per_block) = match processor.strip_prefix("gfx")? {
        "90a" | "940" | "941" | "942" | "950" | "9-4-generic" => (8, 512, 8, 8),
        "1100" | "1101" | "1151" | "1200" | "1201" | "12-generic" => (16, 768, 12, 4),
        name if name.starts_with(['8', '9']) => (10, 256, 4, 4),
        name if name.starts_with("101") || name == "10-1-generic" => (20, 512, 4, 4),
        name if name.starts_with("10") || name.starts_with("11") => (16, 512, 8, 4),
        _ => return None,
    };
    let lds_bytes = if processor == "gfx950" {
        160 << 10
    } else {
        64 << 10
    };
    Some(Limits {
        waves,
        vgprs,
        vgpr_allocation,
        vgprs_per_block,
        lds_bytes,
    })
}

pub fn waves_per_simd(arch: &str, demand: &Demand) -> Option<u32> {
    let limits =
        limits(arch.split(':').next()?).filter(|_| [32, 64].contains(&demand.wavefront_size))?;
    let by_vgprs = limits.vgprs
        / (demand.vgpr_blocks * limits.vgprs_per_block).next_multiple_of(limits.vgpr_allocation);

    let has_pairs = arch.starts_with("gfx1");
    let by_sgprs = match demand.sgprs {
        _ if has_pairs => limits.waves,
        0..=80 => 10,
        81..=88 => 9,
        89..=100 => 8,
        _ => 7,
    };

    let units = if has_pairs && demand.uses_both_cus {
        2
    } else {
        1
    };
    let simds = if has_pairs { 2 * units } else { 4 };
    let by_lds = units * limits.lds_bytes / demand.lds_bytes.max(1);
    let with_group_of = |waves: u32| {
        // A workgroup of several waves also needs one of a unit's 16 barriers.
        let by_barriers = if waves > 1 { 16 * units } else { u32::MAX };
        ((limits.waves * simds / waves).min(by_barriers).min(by_lds) * waves).div_ceil(simds)
    };
    let by_groups = (1..=demand
        .workgroup_size
        .clamp(1, 1024)
        .div_ceil(demand.wavefront_size))
        .map(with_group_of)
        .max()?;
    Some(by_groups.min(by_vgprs).min(by_sgprs).clamp(1, limits.waves))
}
