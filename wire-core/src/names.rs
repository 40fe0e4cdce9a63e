//! The names that a type uses on the wire, known at compile time.

/// The field names of an object, the values of an enum, or the type names of an event union.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Names {
    #[doc(hidden)]
    pub own: &'static [&'static str],
    /// The names of flattened fields or wrapped events, which the derive cannot see.
    #[doc(hidden)]
    pub nested: &'static [&'static Names],
}

impl Names {
    #[doc(hidden)]
    pub const NONE: &'static Self = &Self { own: &[], nested: &[] };

    /// Every name.
    pub fn iter(&self) -> impl Iterator<Item = &'static str> + use<> {
        let mut own = self.own.iter();
        let mut pending: Vec<_> = self.nested.iter().rev().copied().collect();
        std::iter::from_fn(move || {
            while own.len() == 0 {
                let names: &Self = pending.pop()?;
                own = names.own.iter();
                pending.extend(names.nested.iter().rev());
            }
            own.next().copied()
        })
    }

    /// Whether `name` is one of them.
    pub fn contains(&self, name: &str) -> bool {
        self.own.contains(&name) || self.nested.iter().any(|names| names.contains(name))
    }

    /// The name that differs from `name` only in case and separators, as `messageId` does from
    /// `message_id`.
    pub fn suggest(&self, name: &str) -> Option<&'static str> {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            name.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase())
        }
        self.iter().find(|known| letters(known).eq(letters(name)))
    }

    /// Stops the build if `own` and the `nested` groups share a name. Within one group a name may
    /// repeat: the variants of an enum often share fields.
    #[doc(hidden)]
    #[track_caller]
    pub const fn distinct(self) -> Self {
        let mut seen = [(0, 0); SLOTS];
        Names { own: self.own, nested: &[] }.record(1, &mut seen);
        let mut group = 0;
        while group < self.nested.len() {
            self.nested[group].record(group + 2, &mut seen);
            group += 1;
        }
        self
    }

    /// As [`distinct`](Self::distinct), for an object with that many flattened `maps`.
    #[doc(hidden)]
    #[track_caller]
    pub const fn distinct_keys(self, maps: usize) -> Self {
        assert!(
            maps <= 1,
            "two flattened maps could send one key twice; merge them, or flatten only one"
        );
        self.distinct()
    }

    /// Hashing keeps the compiler's work linear for a union of hundreds of events.
    #[track_caller]
    const fn record(&self, group: usize, seen: &mut [(u64, usize); SLOTS]) {
        let (mut own, mut nested) = (self.own, self.nested);
        while let [name, rest @ ..] = own {
            let hash = hash(name);
            let (mut slot, mut tries) = (hash as usize % SLOTS, 0);
            while seen[slot].1 != 0 && seen[slot].0 != hash && tries < SLOTS {
                (slot, tries) = ((slot + 1) % SLOTS, tries + 1);
            }
            if seen[slot].0 == hash && seen[slot].1 != group {
                refuse(name);
            }
            seen[slot] = (hash, group);
            own = rest;
        }
        while let [names, rest @ ..] = nested {
            names.record(group, seen);
            nested = rest;
        }
    }
}

const SLOTS: usize = 4096;

/// FNV-1a.
pub(crate) const fn hash(name: &str) -> u64 {
    let (mut hash, mut bytes) = (0xcbf2_9ce4_8422_2325_u64, name.as_bytes());
    while let [byte, rest @ ..] = bytes {
        hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
        bytes = rest;
    }
    hash
}

#[track_caller]
const fn refuse(name: &str) -> ! {
    const ADVICE: &[u8] = b"a wire name is used twice; rename one use of: ";
    let mut buffer = [0; 256];
    if ADVICE.len() + name.len() > buffer.len() {
        panic!("{}", name);
    }
    let message = buffer.split_at_mut(ADVICE.len() + name.len()).0;
    message.split_at_mut(ADVICE.len()).0.copy_from_slice(ADVICE);
    message.split_at_mut(ADVICE.len()).1.copy_from_slice(name.as_bytes());
    match std::str::from_utf8(message) {
        Ok(message) => panic!("{}", message),
        Err(_) => unreachable!(),
    }
}
