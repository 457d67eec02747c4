//! Signals, kills and full disks lose nothing.

use std::ops::ControlFlow;
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use clap::ValueEnum;
use rbm::{Config, Cpu, Estimator, Job, Run, Saved};

use crate::workspace::{SMALL, Workspace};

/// Starts a command, and waits until it says that it is training.
fn training(workspace: &Workspace, line: &str) -> Child {
    let log = std::fs::File::create(workspace.path("log")).unwrap();
    let mut child = workspace.command(line).stdout(Stdio::null()).stderr(log).spawn().unwrap();
    while !workspace.text("log").contains("Training") {
        assert!(
            child.try_wait().unwrap().is_none() || workspace.text("log").contains("Training"),
            "{}",
            workspace.text("log")
        );
        sleep(Duration::from_millis(2));
    }
    child
}

fn signal(child: &Child, name: &str) {
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -{name} {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
}

fn updates(workspace: &Workspace) -> usize {
    Saved::<Cpu>::read(workspace.path("run"), &Default::default()).unwrap().updates
}

/// Signals move the run on, and kills land anywhere from start-up to the checkpoint that a resume
/// or a signal writes.
#[test]
fn a_hundred_kills_and_some_signals_leave_every_estimator_with_the_same_bits() {
    for (index, &estimator) in Estimator::value_variants().iter().enumerate() {
        let workspace = Workspace::new();
        let job = format!(
            "train {SMALL} --estimator {} --rungs 3 --schedule constant --threads 1",
            rbm::name(estimator)
        )
        .replace("--hidden 16", "--hidden 8");
        let mut line = format!("{job} --epochs 100000000 --out run");
        for (name, status) in [("INT", 130), ("TERM", 143)] {
            let mut child = training(&workspace, &line);
            let before = updates(&workspace);
            signal(&child, name);
            assert_eq!(child.wait().unwrap().code(), Some(status));
            assert!(updates(&workspace) > before && workspace.text("log").contains("--resume"));
            line = "train --out run --resume".into();
        }
        for kill in 0..15 {
            let (before, moment) =
                (updates(&workspace), (index * 15 + kill) as u64 * 2_654_435_761 % 8000);
            let mut child = match kill % 2 {
                0 => workspace.command(&line).stderr(Stdio::null()).spawn().unwrap(),
                _ => training(&workspace, &line),
            };
            if kill % 2 == 1 {
                signal(&child, "TERM");
            }
            sleep(Duration::from_micros(moment * if kill % 2 == 0 { 4 } else { 1 }));
            child.kill().unwrap();
            child.wait().unwrap();
            assert!(updates(&workspace) >= before);
        }
        let epochs = updates(&workspace) / 4 + 3;
        workspace.run(&format!("{line} --epochs {epochs}"));
        workspace.run(&format!("{job} --epochs {epochs} --out whole"));
        workspace.assert_same("whole/checkpoint.rbm", "run/checkpoint.rbm");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_run_that_is_ended_where_it_stopped_reports_that_epoch() {
    let (workspace, device) = (Workspace::new(), Default::default());
    let job = Job::new("bs3", Config { hidden: 4, epochs: 100, ..Config::default() });
    let data = job.load().unwrap();
    let mut run = Run::<Cpu>::start(workspace.path("run"), job, data, false, &device).unwrap();
    run.train(|run| match run.trainer().epoch() {
        43 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    })
    .unwrap();
    assert_eq!(run.history().last().unwrap().epoch, 40);
    drop(run);
    assert!(workspace.run("train --out run --resume --epochs 43")[0].contains("model of epoch 43"));
}

#[test]
fn a_full_disk_is_named_and_leaves_the_last_checkpoint() {
    let (workspace, job) = (Workspace::new(), format!("train {SMALL} --schedule constant"));
    let mut child = training(&workspace, &format!("{job} --epochs 100000000 --out run"));
    while std::os::unix::fs::symlink("/dev/full", workspace.path("run/checkpoint.rbm.partial"))
        .is_err()
    {}
    signal(&child, "TERM");
    assert_eq!(child.wait().unwrap().code(), Some(1));
    assert!(workspace.text("log").contains("No space left"), "{}", workspace.text("log"));
    let epochs = updates(&workspace) / 4 + 3;
    workspace.run(&format!("train --out run --resume --epochs {epochs}"));
    workspace.run(&format!("{job} --epochs {epochs} --out whole"));
    workspace.assert_same("whole/checkpoint.rbm", "run/checkpoint.rbm");
}

#[cfg(target_os = "linux")]
#[test]
fn a_model_that_cannot_fit_in_memory_is_refused_before_it_is_made() {
    let workspace = Workspace::new();
    let line = "ulimit -v 4000000; exec \"$0\" train --data mnist-test --hidden 200000 --threads 1 --out run";
    let output = Command::new("sh")
        .args(["-c", line, env!("CARGO_BIN_EXE_rbm")])
        .current_dir(workspace.path(""))
        .output()
        .unwrap();
    assert!(String::from_utf8(output.stderr).unwrap().contains("MB of memory"));
    assert!(output.status.code() == Some(1) && !workspace.path("run").exists());
}
