//! Bad input gets one message that names the cause, and costs nothing that was saved.

use crate::command_line::foreign_model;
use crate::workspace::{SMALL, Workspace};

/// A workspace with a finished run in `run`, and a copy of its checkpoint in `saved`.
fn with_a_run() -> Workspace {
    let workspace = Workspace::new();
    workspace.run(&format!("train {SMALL} --epochs 2 --out run"));
    workspace.write("saved", workspace.read("run/checkpoint.rbm"));
    workspace
}

#[test]
fn bad_settings_and_data_leave_the_old_run_alone_even_with_overwrite() {
    let workspace = with_a_run();
    workspace.write("cut.idx", &workspace.read("bars.idx")[..100]);
    workspace.write("typo.toml", "hiden = 3");
    for (flags, cause) in [
        ("", "say what to train on"),
        ("--data nowhere.idx", "nowhere.idx: no such file"),
        ("--data cut.idx", "truncated"),
        ("--data typo.toml", "--threshold"),
        ("--data bars.idx --test-data mnist-test", "784 columns"),
        ("--data bars.idx --config typo.toml", "hiden"),
        ("--data bars.idx --config nowhere.toml", "nowhere.toml"),
        ("--data bars.idx --hidden 0", "hidden must be"),
        ("--data bars.idx --hidden -1", "--hidden"),
        ("--data bars.idx --hidden 999999999", "limit"),
        ("--data bars.idx --epochs 0", "epochs must be"),
        ("--data bars.idx --batch-size 0", "batch size must be"),
        ("--data bars.idx --lr -0.1", "lr must be"),
        ("--data bars.idx --lr nan", "lr must be"),
        ("--data bars.idx --momentum 1", "momentum must be"),
        ("--data bars.idx --estimator cd --steps 0", "steps must be"),
        ("--data bars.idx --threads 0", "--threads"),
        ("--preset unknown", "mnist-cd0"),
    ] {
        workspace.refuses(&format!("train {flags} --out run --overwrite"), cause);
    }
    workspace.assert_same("saved", "run/checkpoint.rbm");
    assert!(workspace.path("run/filters.png").exists());
}

#[test]
fn a_new_run_replaces_an_old_one_only_when_asked() {
    let workspace = with_a_run();
    workspace.refuses(&format!("train {SMALL} --out run"), "--overwrite");
    workspace.assert_same("saved", "run/checkpoint.rbm");
    workspace.run(&format!("train {SMALL} --epochs 1 --out run --overwrite"));
    assert!(workspace.read("saved") != workspace.read("run/checkpoint.rbm"));
}

#[test]
fn no_command_writes_over_its_input() {
    let workspace = Workspace::new();
    workspace.run("data bars.idx --out rows.csv");
    workspace.run("train rows.csv --hidden 4 --epochs 1 --out run");
    workspace.write("saved", workspace.read("rows.csv"));
    for command in [
        "eval run",
        "sample run",
        "transform run --data bars.idx",
        "data rows.csv",
        "impute run --data bars.idx --mask rows.csv",
    ] {
        workspace.refuses(&format!("{command} --out ./rows.csv"), "is an input");
    }
    for command in ["eval", "impute", "sample", "transform"] {
        workspace.refuses(&format!("{command} run --data rows.csv --out rows.csv"), "is an input");
    }
    workspace.assert_same("saved", "rows.csv");
    workspace.write("run/metrics.csv", workspace.read("rows.csv"));
    workspace.refuses("train run/metrics.csv --out run --overwrite", "is an input");
    workspace.assert_same("saved", "run/metrics.csv");
}

#[test]
fn a_resume_names_what_differs() {
    let workspace = with_a_run();
    let mut other = workspace.read("bars.idx");
    other[20] ^= 255;
    workspace.write("other.idx", other);
    for (flags, cause) in [
        ("--out nowhere", "no checkpoint.rbm"),
        ("--out run --hidden 3", "hidden = 16, not 3"),
        ("--out run --seed 1", "seed = 0"),
        ("--out run --steps 1", "steps = 10"),
        ("--out run --data other.idx", "other.idx is not the data"),
        ("--out run --test-data other.idx", "test data"),
        ("--out run --epochs 1", "already past"),
    ] {
        workspace.refuses(&format!("train --resume {flags}"), cause);
    }
    workspace.assert_same("saved", "run/checkpoint.rbm");
}

#[test]
fn a_damaged_checkpoint_is_named_as_such_and_kept() {
    let workspace = with_a_run();
    let saved = workspace.read("saved");
    let changed = |index: usize| {
        Vec::from_iter(
            saved.iter().enumerate().map(|(at, &byte)| byte ^ (u8::from(at == index) << 6)),
        )
    };
    for (bytes, cause) in [
        (Vec::new(), "truncated or damaged"),
        (saved[..10].to_vec(), "truncated or damaged"),
        (saved[..saved.len() - 1].to_vec(), "truncated or damaged"),
        (changed(saved.len() / 2), "truncated or damaged"),
        (changed(8), "upgrade rbm"),
        (changed(0), "not a checkpoint"),
    ] {
        workspace.write("run/checkpoint.rbm", &bytes);
        workspace.refuses("sample run --out samples.png", cause);
        workspace.refuses("train --out run --resume", cause);
        assert!(workspace.read("run/checkpoint.rbm") == bytes);
    }
}

#[test]
fn a_bad_model_file_is_refused_with_its_cause() {
    let workspace = Workspace::new();
    let (visible, hidden) =
        (("visible_bias", &[3][..], &[0.0; 3][..]), ("hidden_bias", &[2][..], &[0.0; 2][..]));
    let with_weight =
        |shape: &[usize], value| foreign_model(&[("weight", shape, &[value; 6]), visible, hidden]);
    for (bytes, cause) in [
        (with_weight(&[3, 2], 0.0)[..150].to_vec(), "not a whole safetensors file"),
        (with_weight(&[2, 3], 0.0), "weight is [visible, hidden] = [2, 3]"),
        (with_weight(&[6], 0.0), "must have 2 axes"),
        (with_weight(&[3, 2], f64::NAN), "not finite"),
        (foreign_model(&[visible, hidden]), "no tensor called weight"),
    ] {
        workspace.write("model.safetensors", bytes);
        workspace.refuses("sample model.safetensors --out samples.png", cause);
    }
}

#[test]
fn bad_requests_for_output_are_refused() {
    let workspace = with_a_run();
    for (line, cause) in [
        ("sample nowhere --out samples.png", "nowhere"),
        ("sample . --out samples.png", "no checkpoint.rbm"),
        ("sample run --out samples.jpg", ".png, .npy, .csv or .fasta"),
        ("sample run --out samples.png --count 0", "count must be"),
        ("sample run --out samples.png --count 10000000", "limit"),
        ("sample run --out samples.npy --count 99999999999999", "limit"),
        ("sample run --out bars.idx/samples.png", "cannot write"),
        ("export run --out run/checkpoint.rbm", ".safetensors"),
    ] {
        workspace.refuses(line, cause);
    }
    workspace.assert_same("saved", "run/checkpoint.rbm");
}

#[test]
fn a_run_that_diverges_says_so_and_keeps_a_usable_checkpoint() {
    let workspace = Workspace::new();
    for batch_size in [1, 14] {
        let job = "train --data bs3 --optimizer sgd --lr 1000 --weight-decay 1000";
        workspace
            .refuses(&format!("{job} --batch-size {batch_size} --out run --overwrite"), "diverged");
        workspace.run("eval run");
    }
}

#[cfg(not(feature = "cuda"))]
#[test]
fn a_backend_that_is_not_compiled_in_names_its_feature() {
    Workspace::new().refuses("train --preset mnist-cd0 --backend cuda", "--features cuda");
}
