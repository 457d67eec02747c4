//! Adding up the weights of equal states. A small model's chains mostly stand on its data's rows, so
//! the two phases share most states, and many cancel.

const SLOT_BITS: u32 = 10;

pub struct Merger {
    /// The last row with each hash.
    slots: [u32; 1 << SLOT_BITS],
    totals: Vec<f32>,
    merged: Vec<(u64, f32)>,
}

impl Merger {
    pub fn new(rows: usize) -> Self {
        Self { slots: [0; _], totals: vec![0.0; rows], merged: vec![(0, 0.0); rows] }
    }

    /// States and weights with the same weighted sums, and no weight zero. A few equal states may
    /// stay apart. Nothing here branches, since no processor could guess which states repeat.
    pub fn merge(&mut self, states: &[u64], weights: &[f32]) -> &[(u64, f32)] {
        let hash =
            |state: u64| (state.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - SLOT_BITS)) as usize;
        for (row, &state) in states.iter().enumerate() {
            self.slots[hash(state)] = row as u32;
        }
        let (totals, merged) = (&mut self.totals[..states.len()], &mut self.merged[..]);
        for (row, (&state, weight)) in states.iter().zip(weights).enumerate() {
            let last = self.slots[hash(state)] as usize;
            totals[std::hint::select_unpredictable(states[last] == state, last, row)] += weight;
        }
        let mut kept = 0;
        for (&state, total) in states.iter().zip(totals) {
            let total = std::mem::take(total);
            merged[kept] = (state, total);
            kept += usize::from(total != 0.0);
        }
        &merged[..kept]
    }
}
