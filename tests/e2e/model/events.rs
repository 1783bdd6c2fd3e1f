//! What can happen in a step besides its change.

pub struct Event {
    pub name: &'static str,
    /// It happens once in about this many steps.
    pub period: u8,
}

/// The work moves to the other checkout, which shares the cache.
pub const OTHER_CHECKOUT: Event = Event {
    name: "other-checkout",
    period: 12,
};

/// `cargo clean -p` leaves only the cache.
pub const CLEAN: Event = Event {
    name: "clean",
    period: 25,
};

/// The changed files get an old time, as from `mv` or `cp -p`.
pub const OLD_TIMES: Event = Event {
    name: "old-times",
    period: 10,
};

/// A second change is saved while the first is being built.
pub const SAVE_DURING_BUILD: Event = Event {
    name: "save-during-build",
    period: 12,
};

/// `cargo hip` builds, though plain cargo would do.
pub const CARGO_HIP: Event = Event {
    name: "cargo-hip",
    period: 6,
};

pub const ALL: [Event; 5] = [
    OTHER_CHECKOUT,
    CLEAN,
    OLD_TIMES,
    SAVE_DURING_BUILD,
    CARGO_HIP,
];
