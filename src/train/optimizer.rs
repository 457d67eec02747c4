//! Burn's optimizers, applied to the pieces of the parameters that suit the backend.
//!
//! A step is up to fifteen passes over the values. On the CPU, pieces stay in cache through all of them
//! and spread over the threads. On a GPU, parameters in one piece share each pass's launch. Each value
//! is treated alone, so the result is the same.
//!
//! Burn's adaptor keys state by random identifiers. An order needs none, so a resumed run cannot
//! fail to find its state, and equal runs write equal checkpoints.

use burn::optim::decay::{WeightDecay, WeightDecayConfig};
use burn::optim::momentum::{Momentum, MomentumConfig, MomentumState};
use burn::optim::{
    Adam, AdamConfig, AdamState, AdaptiveMomentumState, Sgd, SgdConfig, SimpleOptimizer,
};
use burn::prelude::{Backend, Tensor};
use burn::record::Record;

use super::{Config, Optimizer};
use crate::backend::{Moments, ops};

/// Plain SGD is only two passes. Up to this many values it gains nothing from pieces.
const WHOLE: usize = 1 << 18;
/// The same when there is no other thread to take any.
const WHOLE_ALONE: usize = 1 << 21;

/// The optimizers of a model's parameters, in order.
pub struct Descent<B: Backend>(Vec<Group<B>>);

/// Consecutive parameters that decay and learn alike.
struct Group<B: Backend> {
    rule: Rule<B>,
    /// Their learning rate over the run's.
    factor: f64,
    shapes: Vec<[usize; 3]>,
    /// Those of each piece, or none before the first step.
    moments: Vec<Moments<B>>,
}

enum Rule<B: Backend> {
    /// Burn's SGD in its three parts, since as a whole it hides the velocity.
    Sgd(Option<WeightDecay>, Option<Momentum<B>>, Sgd<B>),
    Adam(Adam),
}

/// A parameter's optimizer state, as checkpoints store it.
#[derive(Record)]
pub struct DescentRecord<B: Backend> {
    velocity: Option<Tensor<B, 3>>,
    adam: Option<AdamState<B, 3>>,
}

impl<B: Backend> Rule<B> {
    fn new(config: &Config, decays: bool) -> Self {
        let decay = decays.then(|| WeightDecayConfig::new(config.weight_decay as f32));
        match config.optimizer {
            Optimizer::Adam => {
                Self::Adam(AdamConfig::new().with_epsilon(1e-8).with_weight_decay(decay).build())
            }
            Optimizer::Sgd => {
                let momentum = MomentumConfig::new()
                    .with_momentum(config.momentum)
                    .with_dampening(config.momentum);
                let momentum = (config.momentum > 0.0).then(|| Momentum::new(&momentum));
                Self::Sgd(decay.as_ref().map(WeightDecay::new), momentum, SgdConfig::new().build())
            }
        }
    }

    /// Takes the step that follows this many.
    fn step(
        &self,
        rate: f64,
        steps: usize,
        [parameter, mut gradient]: [Tensor<B, 3>; 2],
        moments: &mut Moments<B>,
    ) -> Tensor<B, 3> {
        let DescentRecord { velocity, adam: state } = self.record(steps, std::mem::take(moments));
        match self {
            Self::Adam(adam) => {
                let (moved, adam) = adam.step(rate, parameter, gradient, state);
                *moments = DescentRecord { velocity, adam }.into_moments();
                moved
            }
            Self::Sgd(decay, momentum, sgd) => {
                if let Some(decay) = decay {
                    gradient = decay.transform(gradient, parameter.clone());
                }
                if let Some(momentum) = momentum {
                    // Without a velocity to start from, Burn would leave the first step undamped.
                    let velocity = velocity.unwrap_or_else(|| parameter.zeros_like());
                    gradient = momentum.transform(gradient, Some(MomentumState::new(velocity))).0;
                    moments[0] = Some(gradient.clone());
                }
                sgd.step(rate, parameter, gradient, None).0
            }
        }
    }

    fn record(&self, steps: usize, [first, second]: Moments<B>) -> DescentRecord<B> {
        let state =
            |(first, second)| AdamState::new(AdaptiveMomentumState::new(steps, first, second));
        match self {
            Self::Sgd(..) => DescentRecord { velocity: first, adam: None },
            Self::Adam(_) => DescentRecord { velocity: None, adam: first.zip(second).map(state) },
        }
    }
}

impl<B: Backend> DescentRecord<B> {
    fn into_moments(self) -> Moments<B> {
        match self.adam {
            Some(AdamState { momentum }) => [Some(momentum.moment_1), Some(momentum.moment_2)],
            None => [self.velocity, None],
        }
    }
}

impl<B: Backend> Descent<B> {
    /// The first of the parameters is the weights, which alone decay.
    pub fn new(config: &Config, parameters: &[Tensor<B, 3>]) -> Self {
        let shapes = Vec::from_iter(parameters.iter().map(Tensor::dims));
        let (decays, bias_rate) = (config.weight_decay > 0.0, config.bias_rate);
        let (weights, others) = shapes.split_at((decays || bias_rate != 1.0).into());
        let group = |(shapes, decays, factor): (&[_], _, _)| Group {
            rule: Rule::new(config, decays),
            factor,
            shapes: shapes.to_vec(),
            moments: Vec::new(),
        };
        let groups = [(weights, decays, 1.0), (others, false, bias_rate)].into_iter();
        Self(groups.filter(|(shapes, ..)| !shapes.is_empty()).map(group).collect())
    }

    /// Moves each parameter against its gradient, after this many earlier steps.
    pub fn step(
        &mut self,
        rate: f64,
        steps: usize,
        mut pairs: impl Iterator<Item = (Tensor<B, 3>, Tensor<B, 3>)>,
    ) -> Vec<Tensor<B, 3>> {
        let mut moved = Vec::new();
        for Group { rule, factor, shapes, moments } in &mut self.0 {
            let step = |pair, moments: &mut _| rule.step(rate * *factor, steps, pair, moments);
            let (own, values) =
                (pairs.by_ref().take(shapes.len()), shapes[0].iter().product::<usize>());
            let most = if rayon::current_num_threads() > 1 { WHOLE } else { WHOLE_ALONE };
            if matches!(rule, Rule::Sgd(None, None, _)) && values <= most {
                moved.extend(own.map(|pair| step(pair.into(), &mut Moments::default())));
            } else {
                let (parameters, gradients) = own.unzip();
                moved.extend(ops().descend(parameters, gradients, moments, &step));
            }
        }
        moved
    }

    /// One for each whole parameter, after this many steps, which any backend can take up.
    pub fn to_records(&self, steps: usize) -> Vec<DescentRecord<B>> {
        let mut records = Vec::new();
        for Group { rule, shapes, moments, .. } in &self.0 {
            let mut whole = regrouped(moments, |pieces| ops().join(pieces, shapes));
            whole.resize(shapes.len(), Moments::default());
            records.extend(whole.into_iter().map(|moments| rule.record(steps, moments)));
        }
        records
    }

    pub fn load_records(&mut self, records: Vec<DescentRecord<B>>) {
        let mut whole = records.into_iter().map(DescentRecord::into_moments);
        for group in &mut self.0 {
            let own = Vec::from_iter(whole.by_ref().take(group.shapes.len()));
            group.moments = regrouped(&own, |whole| ops().split(whole));
        }
    }
}

/// Applies `regroup` to the first moments, and to the second.
fn regrouped<B: Backend>(
    moments: &[Moments<B>],
    regroup: impl Fn(Vec<Tensor<B, 3>>) -> Vec<Tensor<B, 3>>,
) -> Vec<Moments<B>> {
    let [first, mut second] = [0, 1].map(|order| {
        let all: Option<Vec<_>> = moments.iter().map(|moments| moments[order].clone()).collect();
        all.filter(|all| !all.is_empty()).map_or_default(&regroup).into_iter()
    });
    first.map(|first| [Some(first), second.next()]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::backend::download;
    use crate::rng::Key;
    use crate::testing::{Tested, assert_close, normal};

    #[test]
    fn pieces_give_the_same_bits_as_the_whole_also_through_a_record() {
        let shapes = [[1, 301, 100], [2, 1, 7], [1, 1, 100]];
        let tensors = |seed| shapes.map(|shape| normal::<Tested>(Key::new(seed), shape));
        for optimizer in [Optimizer::Adam, Optimizer::Sgd] {
            let config =
                Config { optimizer, momentum: 0.9, weight_decay: 0.0, ..Config::default() };
            let (mut descent, rule) =
                (Descent::new(&config, &tensors(0)), Rule::new(&config, false));
            let mut ours = tensors(0).to_vec();
            let mut wholes = tensors(0).map(|whole| (whole, Moments::default()));
            for steps in 0..3 {
                let gradients = tensors(1 + steps as u64);
                ours = descent.step(0.1, steps, ours.into_iter().zip(gradients.clone()));
                for ((whole, moments), gradient) in wholes.iter_mut().zip(gradients) {
                    *whole = rule.step(0.1, steps, [whole.clone(), gradient], moments);
                }
                descent.load_records(descent.to_records(steps + 1));
            }
            assert!(ours.into_iter().map(download).eq(wholes.map(|whole| download(whole.0))));
        }
    }

    /// How far a parameter moves in each of two steps with these gradients, at a rate of one.
    fn steps(config: Config, gradients: [f32; 2]) -> [f32; 2] {
        let zero = Tensor::<Tested, 3>::zeros([1, 1, 1], &Default::default());
        let mut descent = Descent::new(&config, std::slice::from_ref(&zero));
        let pair = |gradient| [(zero.clone(), zero.full_like(gradient))].into_iter();
        [0, 1].map(|steps| -download(descent.step(1.0, steps, pair(gradients[steps])).remove(0))[0])
    }

    #[test]
    fn momentum_is_a_running_mean_from_the_first_step() {
        let sgd = |momentum| Config { optimizer: Optimizer::Sgd, momentum, ..Config::default() };
        assert_close(&steps(sgd(0.9), [1.0, 2.0]), &[0.1, 0.29], 1e-5);
        assert_close(&steps(sgd(0.0), [1.0, 2.0]), &[1.0, 2.0], 1e-5);
    }

    #[test]
    fn only_the_biases_have_the_bias_rate() {
        let zeros = vec![Tensor::<Tested, 3>::zeros([1, 1, 1], &Default::default()); 3];
        let mut descent = Descent::new(&Config { bias_rate: 4.0, ..Config::default() }, &zeros);
        let pairs = zeros.iter().map(|zero| (zero.clone(), zero.ones_like()));
        let moved = Vec::from_iter(descent.step(0.1, 0, pairs).into_iter().flat_map(download));
        assert_close(&moved, &[-0.1, -0.4, -0.4], 1e-4);
    }

    #[test]
    fn adam_halves_a_step_whose_gradient_equals_the_usual_epsilon() {
        assert_close(&steps(Config::default(), [1e-8, 1e-8]), &[0.5, 0.5], 1e-3);
    }
}
