//! The default recipe, on data of kinds that have misled it.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rbm::{Config, Dataset, Job};

use crate::uses::fit;
use crate::workspace::Workspace;

/// Independent columns have nothing to learn, and a run of the usual length fits their noise.
#[test]
fn the_defaults_stop_before_they_learn_noise() {
    let workspace = Workspace::new();
    let noise = Dataset::from_probabilities(vec![0.3; 700 * 100], 100).unwrap();
    let lines = Vec::from_iter(
        noise
            .iter()
            .map(|row| Vec::from_iter(row.map(|on| if on { "1" } else { "0" })).join(",") + "\n"),
    );
    workspace.write("noise.csv", lines[..400].concat());
    workspace.write("fresh.csv", lines[400..].concat());
    workspace.write("few.csv", String::from_iter(lines[..60].iter().map(|line| &line[100..])));
    assert!(workspace.run("train few.csv --out few")[1].contains("cut short"));
    let [_, messages] = workspace.run("train noise.csv --out run");
    assert!(messages.contains("cut short"), "{messages}");
    let found = workspace.evaluation("run --data fresh.csv --steps 100 --samples 0");
    let truth = 100.0 * (0.3 * 0.3f64.ln() + 0.7 * 0.7f64.ln());
    assert!(found["log_likelihood"].as_f64().unwrap() > truth - 1.5, "{found} against {truth}");
}

/// A quarter of the sequences are copies of a second ancestor, and a quarter of all sites are mutated.
#[test]
fn the_defaults_give_a_subfamily_its_share() {
    let (workspace, mut random) = (Workspace::new(), Xoshiro256PlusPlus::seed_from_u64(0));
    let ancestors = ["MKVLWAHEYFGDMKVLWAHE", "PQRSTCINPQRSTCINPQRS"];
    let mut sequence = |row: usize| {
        let mutate = |site| match random.random_range(0..80) {
            letter @ ..20 => b"ACDEFGHIKLMNPQRSTVWY"[letter] as char,
            _ => site,
        };
        let sites = ancestors[usize::from(row.is_multiple_of(4))].chars().map(mutate);
        format!(">{row}\n{}\n", String::from_iter(sites))
    };
    workspace.write("family.fasta", String::from_iter((0..400).map(&mut sequence)));
    let [_, messages] = workspace.run("train family.fasta --hidden 300 --out run");
    assert!(messages.contains("slowed") && messages.contains("for 250 epochs"), "{messages}");
    workspace.run("sample run --count 400 --steps 200 --out new.fasta");
    let is_minor =
        |line: &&str| line.chars().zip(ancestors[1].chars()).filter(|(a, b)| a == b).count() > 7;
    let new = std::fs::read_to_string(workspace.path("new.fasta")).unwrap();
    let minor = new.lines().filter(is_minor).count();
    // The samples alone have a standard deviation of 9.
    assert!((65..135).contains(&minor), "{minor}");
}

/// Each row has one of ten topics, which makes a tenth of the columns likelier.
#[test]
fn samples_of_sparse_data_are_about_as_dense_as_it_is() {
    let (rows, columns) = (500, 1000);
    let chance = |cell: usize| if cell / columns % 10 == cell % 10 { 0.04 } else { 0.001 };
    let topics = Dataset::from_probabilities((0..rows * columns).map(chance).collect(), columns);
    let cells = Vec::from_iter(topics.unwrap().iter().flatten());
    let data = Dataset::new(&cells, columns).unwrap();
    let on = |data: &Dataset| data.frequencies().iter().sum::<f64>();
    let config = Config { epochs: 24, hidden: 200, ..Config::for_data(&data) };
    let [usual, lagging] = [config.bias_rate, 1.0].map(|bias_rate| {
        let model = fit(data.clone(), Config { bias_rate, ..config.clone() });
        on(&model.sample(1000, 20, 0).unwrap()) / on(&data)
    });
    assert!((usual - 1.0).abs() < 0.15 && lagging > 1.3, "{usual} and {lagging}");
}

#[test]
fn a_trial_that_diverges_leaves_the_run_to_keep_a_model() {
    let workspace = Workspace::new();
    let flags = "--optimizer sgd --momentum 0 --lr 1000 --weight-decay 1";
    workspace.refuses(&format!("train ls6 {flags} --out run"), "diverged");
    assert!(workspace.weights("run").iter().all(|weight| weight.is_finite()));
}

/// Four cells fire rarely, and ten times as often in a twentieth of the time.
#[test]
fn a_table_of_counts_stands_for_its_observations() {
    let workspace = Workspace::new();
    let line = |pattern: u32| {
        let on = pattern.count_ones() as i32;
        let chance = |rate: f64| rate.powi(on) * (1.0 - rate).powi(4 - on);
        let count = (1e5 * (0.95 * chance(0.02) + 0.05 * chance(0.2))).round();
        String::from_iter((0..4).map(|cell| format!("{},", pattern >> cell & 1)))
            + &format!("{count}\n")
    };
    workspace.write("counts.csv", "a,b,c,d,n\n".to_owned() + &String::from_iter((0..16).map(line)));
    workspace.run("train counts.csv --weights n --out run");
    let found = workspace.evaluation("run --samples 4000");
    // Independent cells have a divergence of 0.0056.
    assert!(found["kl"].as_f64().unwrap() < 0.001, "{found}");
    assert!(found["means"]["error"].as_f64().unwrap() < 0.008, "{found}");
    let metrics = std::fs::read_to_string(workspace.path("run/metrics.csv")).unwrap();
    let energy: f64 = metrics.lines().last().unwrap().split(',').nth(1).unwrap().parse().unwrap();
    assert!(energy.abs() < 0.02, "{energy}");

    let mut job = Job::new(workspace.path("counts.csv"), Config::default());
    job.amend(&rbm::toml::toml! { weights = "n" validation = 0.2 }).unwrap();
    let data = job.load().unwrap();
    for side in [data.training.data, data.test.unwrap().data] {
        assert!(side.frequencies().iter().all(|rate| (rate - 0.029).abs() < 0.001));
    }
    // Other weights keep each row to one side.
    workspace.write("counts.csv", "a,b,c,d,w\n".to_owned() + &String::from_iter((0..16).map(line)));
    job.amend(&rbm::toml::toml! { weights = "w" }).unwrap();
    assert_eq!(job.load().unwrap().training.data.rows(), 13);
}

#[test]
fn measurements_stop_early_only_by_their_likelihood() {
    let workspace = Workspace::new();
    let line = |row: u32| format!("{},{}\n", f64::from(row).sin(), f64::from(row * row).cos());
    workspace.write("lab.csv", String::from_iter((0..50).map(line)));
    let train = "train lab.csv --units gaussian --validation 0.2 --patience 5 --out run";
    workspace.refuses(&format!("{train} --hidden 40"), "exact likelihood");
    assert!(workspace.run(train)[1].contains("Stopped early"));
}
