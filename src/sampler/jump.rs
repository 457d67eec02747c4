//! Jumps between modes that sweeps cannot cross.
//!
//! Some rows give hidden states h₁ … hₙ, and so a mixture q(v) = Σ p(v | hᵢ) / n that has every mode
//! of those rows. Each chain is offered a draw from q, and takes it by the Metropolis–Hastings test
//! of an independence sampler. So the model's distribution is kept exactly, whatever the rows are.

use std::slice::from_ref;

use burn::prelude::Backend;
use rand::RngExt;

use super::spread;
use crate::backend::{Link, Side, States, ops};
use crate::kernel::{Groups, Kind, Levels};
use crate::rng::{Key, Purpose};

/// The `chains` after each is offered one jump to near `rows`, which must not depend on them.
pub fn jump<B: Backend>(
    upward: &Link<B>,
    chains: States<B>,
    rows: &States<B>,
    key: Key,
) -> States<B> {
    let (downward, parts) = (upward.reversed(), rows.dims()[1].min(Groups::LIMIT));
    let rows = spread(rows, parts, upward.source.levels, key.of(Purpose::Data));
    let hidden = ops().draw(upward, &rows, key.of(Purpose::Hidden));
    let [repeats, count, _] = chains.dims();
    let choose = |repeat: usize| {
        let mut stream = key.of(Purpose::Start).skip_repeats(repeat).stream();
        (0..count).map(move |_| repeat * parts + stream.random_range(0..parts))
    };
    let chosen = Vec::from_iter((0..repeats).flat_map(choose));
    let sources = ops().select(from_ref(&hidden), &chosen, repeats, upward.target.levels);
    let mut pair = [ops().draw(&downward, &sources, key.of(Purpose::Visible)), chains];

    // That test is the one for a swap between two rungs, with the mixture as the hotter.
    let energies =
        [&mixture(&downward, &hidden), upward].map(|link| ops().free_energy(link, &pair));
    ops().exchange(&mut pair, energies.into(), upward.source.levels, key.of(Purpose::Swap));
    let [_, chains] = pair;
    chains
}

/// The mixture as a model with one hidden group, which has a state for each row of `hidden`.
fn mixture<B: Backend>(downward: &Link<B>, hidden: &States<B>) -> Link<B> {
    let unbiased = |side: &Side<B>| Side { bias: side.bias.zeros_like(), ..side.clone() };
    let visible = &downward.target;
    // The means of Gaussian units with a precision of one are their fields.
    let bare = Side { kind: Kind::Normal(visible.bias.ones_like()), ..unbiased(visible) };
    let fields = ops().means(&Link { target: bare, ..downward.clone() }, hidden);
    let alone = Link { source: unbiased(&downward.source), ..downward.clone() };
    let bias = ops().free_energy(&alone, from_ref(hidden)).swap_dims(1, 2);
    let kind = Kind::OneHot(Groups::new([hidden.dims()[1]]));
    let target = Side { offset: bias.zeros_like(), bias, levels: Levels::BIT, kind };
    Link::new(fields.swap_dims(1, 2), visible.clone(), target)
}
