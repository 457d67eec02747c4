//! Exact evaluation and studies, through the command line.

use std::collections::HashMap;
use std::fs;

use crate::command_line::foreign_model;
use crate::workspace::{SMALL, Workspace};

const STUDY: &str = "study --data bs3 --data bars.idx --estimator cd,wpcd --estimator pt --hidden 6 --epochs 40 --repeats 3";

fn table(workspace: &Workspace, name: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(workspace.path(name))
        .unwrap()
        .deserialize()
        .map(Result::unwrap)
        .collect()
}

fn number(row: &HashMap<String, String>, column: &str) -> f64 {
    row[column].parse().unwrap()
}

#[test]
fn a_model_without_parameters_finds_every_row_equally_probable() {
    let workspace = Workspace::new();
    let tensors = [
        ("weight", &[9, 2][..], &[0.0; 18][..]),
        ("visible_bias", &[9], &[0.0; 9]),
        ("hidden_bias", &[2], &[0.0; 2]),
    ];
    workspace.write("flat.safetensors", foreign_model(&tensors));
    let (found, bit) = (
        workspace.evaluation("flat.safetensors --data bs3 --method exact --out rows.csv"),
        2f64.ln(),
    );
    for (key, expected) in [
        ("log_z", 11.0 * bit),
        ("log_likelihood", -9.0 * bit),
        ("kl", 9.0 * bit - 14f64.ln()),
        ("probability_sum", 14.0 / 512.0),
    ] {
        assert!((found[key].as_f64().unwrap() - expected).abs() < 1e-5, "{found:?}");
    }
    let rows = table(&workspace, "rows.csv");
    assert!(
        rows.len() == 14
            && rows.iter().all(|row| (512.0 * number(row, "probability") - 1.0).abs() < 1e-5)
    );
    workspace.refuses("eval flat.safetensors", "--data");
    workspace.refuses("eval flat.safetensors --data bs4", "16 columns");
    workspace.refuses(
        &format!("eval '{}/checkpoints/pretrained' --method exact", env!("CARGO_MANIFEST_DIR")),
        "the limit is 26",
    );
}

#[test]
fn a_centred_run_and_its_export_evaluate_alike() {
    let workspace = Workspace::new();
    workspace.run(&format!("train {SMALL} --epochs 20 --lr 0.05 --out run"));
    workspace.run("export run --out model.safetensors");
    assert_eq!(
        workspace.evaluation("run"),
        workspace.evaluation("model.safetensors --data bars.idx")
    );
}

#[test]
fn early_stopping_keeps_the_best_model_also_across_a_resume() {
    let workspace = Workspace::new();
    let job =
        "train --data bs3 --estimator cd --hidden 9 --lr 0.3 --schedule constant --patience 30";
    workspace.run(&format!("{job} --epochs 100000 --out whole"));
    let history = table(&workspace, "whole/metrics.csv");
    let score = |row| number(row, "log_likelihood");
    let best = history.iter().max_by(|a, b| score(a).total_cmp(&score(b))).unwrap();
    let waited = number(history.last().unwrap(), "epoch") - number(best, "epoch");
    assert!((30.0..40.0).contains(&waited), "{waited}");
    assert_eq!(
        workspace.evaluation("whole")["log_likelihood"].as_f64().unwrap() as f32,
        score(best) as f32
    );

    workspace.run(&format!("{job} --epochs {} --out parts", number(best, "epoch") + 10.0));
    workspace.run("train --out parts --resume --epochs 100000");
    workspace.assert_same("whole/checkpoint.rbm", "parts/checkpoint.rbm");
}

#[test]
fn a_study_has_a_row_for_each_run_whatever_the_threads_or_shards() {
    let workspace = Workspace::new();
    let [summary, _] = workspace.run(&format!("{STUDY} --threads 1 --out whole"));
    assert!(summary.contains("effective size") && summary.contains("swap rates"), "{summary}");
    let rows = table(&workspace, "whole/results.csv");
    assert_eq!(rows.len(), 2 * 3 * 3);
    assert_eq!(
        ["dataset", "estimator", "steps", "repeat"].map(|column| &rows[5][column]),
        ["bs3", "wpcd", "1", "2"]
    );
    assert!((number(&rows[0], "nll") - number(&rows[0], "kl") - 14f64.ln()).abs() < 1e-9);
    assert_ne!(rows[0]["kl"], rows[1]["kl"]);

    workspace.run(&format!("{STUDY} --threads 2 --shard 1/2 --out shared"));
    assert_eq!(table(&workspace, "shared/results.csv").len(), 9);
    workspace.run(&format!("{STUDY} --threads 7 --shard 2/2 --out apart"));
    workspace.run(&format!("{STUDY} --shard 1/2 --merge apart --out shared"));
    for name in ["results.csv", "curves.csv", "probabilities.csv", "report.html"] {
        workspace.assert_same(&format!("whole/{name}"), &format!("shared/{name}"));
    }
}

#[test]
fn a_study_continues_from_its_finished_cells() {
    let workspace = Workspace::new();
    let trained = |flags: &str| {
        workspace.run(&format!("{STUDY} --out study {flags}"))[1].matches(": KL").count()
    };
    assert_eq!(trained(""), 6);
    let whole = workspace.read("study/results.csv");
    let cells =
        fs::read_dir(workspace.path("study/cells")).unwrap().map(|entry| entry.unwrap().path());
    let cell = cells.filter(|path| path.extension().is_some()).min().unwrap();
    fs::write(&cell, &fs::read(&cell).unwrap()[..600]).unwrap();
    workspace.refuses(&format!("{STUDY} --out study"), "damaged");
    fs::remove_file(cell).unwrap();
    assert_eq!(trained(""), 1);
    assert!(workspace.read("study/results.csv") == whole);
    assert_eq!(trained("--seed 1"), 6);
}

/// A new setting has to stay out of the names of cells that do not use it, or stored studies would run again.
#[test]
fn a_cell_keeps_its_file_name() {
    let workspace = Workspace::new();
    workspace.run("study --data bs3 --estimator cd --epochs 2 --repeats 1 --out study");
    assert!(workspace.path("study/cells/bb9790d2644c944c.toml").exists());
}

#[test]
fn a_studys_first_repeat_is_the_run_with_the_same_settings() {
    let workspace = Workspace::new();
    let settings = "--data ls4 --estimator wcd --hidden 9 --epochs 50 --lr 0.1 --seed 4";
    workspace.run(&format!("study {settings} --repeats 2 --out study"));
    workspace.run(&format!("train {settings} --optimizer sgd --centring none --bias-from-data false --weight-std 1 --schedule constant --out run"));
    let (studied, trained) = (
        number(&table(&workspace, "study/results.csv")[0], "kl"),
        &workspace.evaluation("run")["kl"],
    );
    assert!((studied - trained.as_f64().unwrap()).abs() < 1e-9);
}

#[test]
fn a_file_gives_grids_and_its_names_stay_text() {
    let workspace = Workspace::new();
    workspace.write("=1+1&amp;", workspace.read("bars.idx"));
    let plan = "data = '=1+1&amp;'\nepochs = 5\nrepeats = 1\nhidden = 4\ncosine = true\n[[grid]]\nlr = [0.1, 0.2]\n[[grid]]\nestimator = 'exact'\n";
    workspace.write("plan.toml", plan);
    workspace.run("study --config plan.toml --out study");
    let rows = table(&workspace, "study/results.csv");
    assert_eq!(
        Vec::from_iter(rows.iter().map(|row| &row["label"])),
        ["cd-1 lr=0.1", "cd-1 lr=0.2", "exact"]
    );
    assert_eq!(rows[0]["dataset"], "'=1+1&amp;");
    assert!(workspace.text("study/report.html").contains("<h2>=1+1&amp;amp;</h2>"));
    assert!(
        (number(table(&workspace, "study/curves.csv").last().unwrap(), "weight_cosine") - 1.0)
            .abs()
            < 1e-6
    );
}

#[test]
fn a_bad_study_is_refused_before_any_work() {
    let workspace = Workspace::new();
    workspace.write("typo.toml", "data = 'bs3'\nrepeat = 3");
    workspace.write("type.toml", "data = 'bs3'\nlr = [0.1, 'fast']");
    for (flags, cause) in [
        ("", "needs data"),
        ("--config typo.toml", "repeat: there is no such setting"),
        ("--config type.toml", "lr: invalid type"),
        ("--data bs3 --data bs6", "the limit is"),
        ("--data bs5 --estimator exact", "the exact gradient"),
        ("--data bs3 --repeats 0", "repeats must be"),
        ("--data bs3 --estimator pt --rungs 1", "rungs must be"),
        ("--data bs3 --shard 0/2", "from 1 to N"),
        ("--data bs3 --merge nowhere", "no finished cell"),
    ] {
        workspace.refuses(&format!("study {flags} --out study"), cause);
    }
    assert!(!workspace.path("study").exists());
}

/// An independent implementation gives 0.137, with a deviation of 0.003 over six or more seeds.
#[test]
fn the_thesiss_protocol_gives_the_reference_kl_on_bs3() {
    let workspace = Workspace::new();
    workspace
        .run("study --preset thesis --data bs3 --estimator wcd --steps 1 --repeats 2 --out study");
    let rows = table(&workspace, "study/results.csv");
    let (mean, error) = (
        rows.iter().map(|row| number(row, "kl")).sum::<f64>() / 2.0,
        0.003 * (1.0 / 6.0 + 1.0 / 2.0f64).sqrt(),
    );
    assert!((mean - 0.137).abs() < 4.0 * error, "{mean}");
}
