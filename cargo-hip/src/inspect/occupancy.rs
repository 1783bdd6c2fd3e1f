//! How many wavefronts of a kernel fit on one SIMD, at the best workgroup size that it allows.

const MAX_WORKGROUP_SIZE: u32 = 1024;
/// A workgroup of several wavefronts needs one of a compute unit's barriers.
const BARRIERS_PER_CU: u32 = 16;

/// The resources that a kernel needs.
pub struct Demand {
    /// In the blocks that the kernel descriptor counts.
    pub vgpr_blocks: u32,
    /// From gfx10, a workgroup can span both compute units of a workgroup processor.
    pub wgp_mode: bool,
    pub sgprs: u32,
    pub lds_bytes: u32,
    pub wavefront_size: u32,
    pub workgroup_size: u32,
}

/// The figures are for 64 lanes. With 32, there are twice as many VGPRs, in blocks twice as large.
struct Limits {
    waves: u32,
    vgprs: u32,
    /// A wavefront gets a multiple of this many VGPRs.
    vgpr_granule: u32,
    vgprs_per_block: u32,
    /// For one compute unit.
    lds_bytes: u32,
}

fn limits(processor: &str) -> Option<Limits> {
    let (waves, vgprs, vgpr_granule, vgprs_per_block) = match processor.strip_prefix("gfx")? {
        "90a" | "940" | "941" | "942" | "950" | "9-4-generic" => (8, 512, 8, 8),
        "1100" | "1101" | "1151" | "1200" | "1201" | "12-generic" => (16, 768, 12, 4),
        name if name.starts_with(['8', '9']) => (10, 256, 4, 4),
        name if name.starts_with("101") || name == "10-1-generic" => (20, 512, 4, 4),
        name if name.starts_with("10") || name.starts_with("11") => (16, 512, 8, 4),
        _ => return None,
    };
    let lds_kib = if processor == "gfx950" { 160 } else { 64 };
    Some(Limits {
        waves,
        vgprs,
        vgpr_granule,
        vgprs_per_block,
        lds_bytes: lds_kib * 1024,
    })
}

/// `None` for a GPU whose limits are not known here.
pub fn waves_per_simd(arch: &str, demand: &Demand) -> Option<u32> {
    let limits = limits(arch.split(':').next()?)?;
    if !matches!(demand.wavefront_size, 32 | 64) {
        return None;
    }
    let is_rdna = arch.starts_with("gfx1");

    let vgprs = demand.vgpr_blocks * limits.vgprs_per_block;
    let by_vgprs = limits.vgprs / vgprs.next_multiple_of(limits.vgpr_granule);
    let by_sgprs = match demand.sgprs {
        _ if is_rdna => limits.waves,
        0..=80 => 10,
        81..=88 => 9,
        89..=100 => 8,
        _ => 7,
    };

    let cus = if is_rdna && demand.wgp_mode { 2 } else { 1 };
    let simds = if is_rdna { 2 * cus } else { 4 };
    let groups_by_lds = cus * limits.lds_bytes / demand.lds_bytes.max(1);
    let largest_group = demand.workgroup_size.clamp(1, MAX_WORKGROUP_SIZE);
    let mut by_groups = 0;
    for waves_in_group in 1..=largest_group.div_ceil(demand.wavefront_size) {
        let mut groups = groups_by_lds.min(limits.waves * simds / waves_in_group);
        if waves_in_group > 1 {
            groups = groups.min(BARRIERS_PER_CU * cus);
        }
        by_groups = by_groups.max((groups * waves_in_group).div_ceil(simds));
    }
    Some(by_groups.min(by_vgprs).min(by_sgprs).clamp(1, limits.waves))
}
