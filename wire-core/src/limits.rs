/// How large an event may be. Passing a limit gives a quick error that names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Limits {
    /// The bytes of one event or line.
    pub event_bytes: usize,
    /// How deeply arrays and objects may nest. Each level takes some of the thread's stack.
    pub depth: usize,
}

impl Limits {
    /// 64 MiB and 128 levels.
    pub const DEFAULT: Self = Self { event_bytes: 64 << 20, depth: 128 };

    /// Sets [`event_bytes`](Self::event_bytes).
    #[must_use]
    pub const fn with_event_bytes(self, event_bytes: usize) -> Self {
        Self { event_bytes, ..self }
    }

    /// Sets [`depth`](Self::depth).
    #[must_use]
    pub const fn with_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}
