//! What the commands write, and that it is reproducible.

use std::io::Write;
use std::process::Stdio;
use std::thread::sleep;
use std::time::Duration;

use flate2::write::GzEncoder;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::workspace::{SMALL, Workspace};

#[test]
fn a_run_writes_its_report_and_says_how_to_sample() {
    let workspace = Workspace::new();
    let [results, progress] =
        workspace.run(&format!("train --preset mnist-cd0 {SMALL} --epochs 3 --out 'my run'"));
    assert!(progress.contains("epoch 3/3") && progress.contains("left"), "{progress}");
    for picture in ["metrics", "filters", "samples", "reconstructions"]
        .map(|name| format!("my run/{name}.png"))
    {
        assert!(results.contains(&picture), "{results}");
        png::Decoder::new(std::io::Cursor::new(workspace.read(&picture))).read_info().unwrap();
    }
    let first_column = |name| {
        Vec::from_iter(
            workspace.text(name).lines().map(|line| line.split(',').next().unwrap().to_owned()),
        )
    };
    assert_eq!(first_column("my run/metrics.csv"), ["epoch", "0", "1", "2", "3"]);
    assert_eq!(first_column("my run/sweeps.csv"), ["sweeps", "0", "2", "4", "8", "16", "32"]);
    workspace.run(results.lines().last().unwrap().trim().strip_prefix("rbm ").unwrap());
    assert!(workspace.path("samples.png").exists());
}

#[test]
fn one_thread_and_two_give_the_same_bits() {
    let workspace = Workspace::new();
    for (threads, seed) in [(1, 5), (2, 5), (2, 6)] {
        let job = "train --preset mnist-cd0 --data mnist-test --hidden 70 --epochs 1";
        workspace.run(&format!("{job} --threads {threads} --seed {seed} --out {threads}-{seed}"));
    }
    workspace.assert_same("1-5/checkpoint.rbm", "2-5/checkpoint.rbm");
    workspace.assert_same("1-5/samples.png", "2-5/samples.png");
    assert!(workspace.read("2-5/filters.png") != workspace.read("2-6/filters.png"));
}

#[test]
fn a_run_extended_in_a_fresh_process_gives_the_same_bits() {
    for settings in [
        "--preset mnist-cd0",
        "--estimator pcd",
        "--estimator cd --optimizer sgd",
        "--estimator wpcd --chains 7",
        "--estimator pt --rungs 3 --units spin",
        "--estimator exact --weight-decay 0.01",
    ] {
        let (workspace, job) =
            (Workspace::new(), format!("train {settings} {SMALL} --schedule constant"));
        workspace.run(&format!("{job} --epochs 5 --out whole"));
        workspace.run(&format!("{job} --epochs 2"));
        let [_, messages] = workspace.run("train --out checkpoints/bars --resume --epochs 4");
        assert!(messages.contains("planned for 2 epochs"), "{messages}");
        workspace.run(&format!("{job} --epochs 5 --resume"));
        workspace.assert_same("whole/checkpoint.rbm", "checkpoints/bars/checkpoint.rbm");
    }
}

#[test]
fn a_running_job_keeps_others_out_and_resumes_to_the_same_bits_when_killed() {
    let (workspace, job) = (Workspace::new(), format!("train {SMALL} --schedule constant"));
    let mut child = workspace
        .command(&format!("{job} --epochs 100000000 --out killed"))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let last_saved_epoch = || {
        let metrics = std::fs::read_to_string(workspace.path("killed/metrics.csv")).ok()?;
        metrics.lines().last()?.split(',').next()?.parse::<usize>().ok().filter(|&epoch| epoch > 0)
    };
    while last_saved_epoch().is_none() && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(20));
    }
    workspace.refuses("train --out killed --resume", "another run");
    child.kill().unwrap();
    child.wait().unwrap();

    let epochs = 2 * last_saved_epoch().unwrap() + 100;
    workspace.run(&format!("train --out killed --resume --epochs {epochs}"));
    workspace.run(&format!("{job} --epochs {epochs} --out whole"));
    workspace.assert_same("whole/checkpoint.rbm", "killed/checkpoint.rbm");
}

#[test]
fn flags_override_the_file_which_overrides_the_preset() {
    let workspace = Workspace::new();
    workspace
        .write("settings.toml", "data = 'bars.idx'\nhidden = 5\nepochs = 9\nLR = 1\nseed = 3\nbatch-size = 7\noptimizer = 'SGD'\n");
    workspace.run("train --preset mnist-cd0 --config settings.toml --epochs 2 --out first");
    let saved = workspace.text("first/config.toml");
    for line in [
        "units = \"spin\"",
        "hidden = 5",
        "lr = 1.0",
        "seed = 3",
        "epochs = 2",
        "batch_size = 7",
        "optimizer = \"sgd\"",
    ] {
        assert!(saved.lines().any(|saved| saved == line), "{saved}");
    }
    workspace.run("train --config first/config.toml --out second");
    workspace.assert_same("first/checkpoint.rbm", "second/checkpoint.rbm");
}

#[test]
fn gzipped_data_is_the_same_data() {
    let workspace = Workspace::new();
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&workspace.read("bars.idx")).unwrap();
    let gzip = gzip.finish().unwrap();
    workspace.write("bars.gz", &gzip);
    workspace.run(&format!("train {SMALL} --epochs 1 --out run"));
    workspace.run("train --data bars.gz --out run --resume --epochs 2");
    for length in [gzip.len() / 2, gzip.len() - 1] {
        workspace.write("cut.gz", &gzip[..length]);
        workspace.refuses("train --data cut.gz", "truncated");
    }
}

#[test]
fn a_run_and_its_export_give_the_same_samples_in_every_format() {
    let workspace = Workspace::new();
    workspace.run(&format!("train --preset mnist-cd0 {SMALL} --epochs 2 --out run"));
    workspace.run("export run --out model.safetensors");
    workspace.run("export model.safetensors --out again.safetensors");
    workspace.assert_same("model.safetensors", "again.safetensors");
    let bytes = workspace.read("model.safetensors");
    assert_eq!(
        SafeTensors::deserialize(&bytes).unwrap().tensor("weight").unwrap().shape(),
        [16, 16]
    );
    assert_eq!(
        SafeTensors::read_metadata(&bytes).unwrap().1.metadata().as_ref().unwrap()["units"],
        "spin"
    );

    workspace.run("sample run --count 7 --steps 2 --out run.CSV");
    workspace.run("sample model.safetensors --count 7 --steps 2 --out export.npy");
    let table = Vec::from_iter(
        workspace
            .text("run.CSV")
            .split_terminator([',', '\n'])
            .map(|cell| cell.parse::<f32>().unwrap()),
    );
    let array = workspace.read("export.npy");
    let array = npyz::NpyFile::new(&array[..]).unwrap();
    assert_eq!(array.shape(), [7, 16]);
    assert_eq!(array.into_vec::<f32>().unwrap(), table);
    assert!(table.iter().all(|value| value.abs() == 1.0));
}

/// A safetensors file of float64 tensors and no metadata, as NumPy users write.
pub fn foreign_model(tensors: &[(&str, &[usize], &[f64])]) -> Vec<u8> {
    let views = tensors.iter().map(|&(name, shape, values)| {
        (name, TensorView::new(Dtype::F64, shape.to_vec(), bytemuck::cast_slice(values)).unwrap())
    });
    safetensors::serialize(views, None).unwrap()
}

#[test]
fn a_model_from_another_tool_is_binary_and_samples_as_it_should() {
    let workspace = Workspace::new();
    // The second hidden unit is always on, and turns on the last visible unit against its bias.
    let model = foreign_model(&[
        ("weight", &[3, 2], &[0.0, 0.0, 0.0, 0.0, 0.0, 80.0]),
        ("visible_bias", &[3], &[40.0, -40.0, -40.0]),
        ("hidden_bias", &[2], &[0.0, 40.0]),
    ]);
    workspace.write("model.safetensors", model);
    workspace.run("sample model.safetensors --count 2 --out samples.csv");
    assert_eq!(workspace.text("samples.csv"), "1,0,1\n1,0,1\n");
}

#[test]
fn a_checkpoint_of_format_1_keeps_its_names_and_coding() {
    let workspace = Workspace::new();
    let fixture = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/format-1-named.rbm");
    workspace.run(&format!("sample '{fixture}' --count 1 --clamp a=1,c=0 --out one.csv"));
    assert_eq!(workspace.text("one.csv"), "a,c\nyes,no\n");
}

/// The fixtures were written by the first format, and the figures are what they gave then.
#[test]
fn checkpoints_of_format_1_still_evaluate_and_resume() {
    for (name, kl) in [("pt-adam", 3.5992), ("belief-sgd", 3.5586)] {
        let (workspace, fixture) = (
            Workspace::new(),
            format!("{}/tests/fixtures/format-1-{name}.rbm", env!("CARGO_MANIFEST_DIR")),
        );
        std::fs::copy(fixture, workspace.path("checkpoint.rbm")).unwrap();
        assert!((workspace.evaluation(".")["kl"].as_f64().unwrap() - kl).abs() < 1e-3);
        assert!(workspace.run("train --out . --resume --epochs 3")[1].contains("after epoch 2"));
    }
}
