//! A scratch folder with a small data set, in which to run the binary.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Output};

use rbm::{Cpu, Dataset, Rbm};
use tempfile::TempDir;

/// A run that takes a fraction of a second, on `bars.idx`.
pub const SMALL: &str = "--data bars.idx --hidden 16 --batch-size 10";

/// The 32 images of 4 × 4 pixels whose rows, or whose columns, are each all on or all off.
fn pixels() -> Vec<bool> {
    let on = |image: usize, pixel: usize| {
        image >> if image < 16 { pixel / 4 } else { pixel % 4 } & 1 == 1
    };
    (0..32 * 16).map(|index| on(index / 16, index % 16)).collect()
}

pub fn bars() -> Dataset {
    Dataset::new(&pixels(), 16).unwrap()
}

pub struct Workspace(TempDir);

impl Workspace {
    pub fn new() -> Self {
        let workspace = Self(tempfile::tempdir().unwrap());
        let header = [0, 0, 8, 3, 0, 0, 0, 32, 0, 0, 0, 4, 0, 0, 0, 4];
        let body = pixels().into_iter().map(|on| 255 * u8::from(on));
        workspace.write("bars.idx", Vec::from_iter(header.into_iter().chain(body)));
        workspace
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn text(&self, name: &str) -> String {
        String::from_utf8(self.read(name)).unwrap()
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rbm"));
        command.args(shlex::split(line).unwrap()).current_dir(self.0.path()).env_remove("CARGO");
        // Without it, Mesa prints an error of its own.
        command.env("XDG_RUNTIME_DIR", self.0.path());
        command
    }

    /// Runs a command that must succeed, and gives its standard output and standard error.
    #[track_caller]
    pub fn run(&self, line: &str) -> [String; 2] {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(status.success(), "{line}: {stderr}");
        [stdout, stderr]
    }

    pub fn weights(&self, model: &str) -> Vec<f32> {
        let model = Rbm::<Cpu>::load(self.path(model), &Default::default()).unwrap();
        model.parameters().weight.into_data().iter().collect()
    }

    pub fn evaluation(&self, arguments: &str) -> serde_json::Value {
        serde_json::from_str(&self.run(&format!("eval {arguments} --json"))[0]).unwrap()
    }

    /// Runs a command that must fail with one message, which names this cause.
    #[track_caller]
    pub fn refuses(&self, line: &str, cause: &str) {
        let Output { status, stdout, stderr } = self.command(line).output().unwrap();
        let stderr = String::from_utf8(stderr).unwrap();
        assert!(
            matches!(status.code(), Some(1 | 2)) && stdout.is_empty(),
            "{line}: {status}: {stderr}"
        );
        assert!(
            stderr.contains(cause) && stderr.matches("error:").count() == 1,
            "{line}: {stderr}"
        );
    }

    #[track_caller]
    pub fn assert_same(&self, first: &str, second: &str) {
        assert!(self.read(first) == self.read(second), "{first} differs from {second}");
    }
}
