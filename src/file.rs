//! Whole files: reading one that may not fit, writing so that a failure never leaves half of one, and
//! keeping other writers out.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter};
use std::path::Path;

use same_file::is_same_file;

use crate::error::{Error, Result};
use crate::memory;

/// Replaces the file at `path` by what `write` produces, or leaves it as it was.
pub fn replace(
    path: &Path,
    write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>,
) -> Result<()> {
    let partial = path.with_added_extension("partial");
    let attempt = || {
        fs::create_dir_all(path.parent().unwrap_or(path))?;
        let mut file = BufWriter::new(File::create(&partial)?);
        write(&mut file)?;
        file.into_inner()?.sync_all()?;
        fs::rename(&partial, path)?;
        // The new name outlasts a power cut only once the folder is written. Not every system can ask for that.
        let folder = std::path::absolute(path)?.with_file_name("");
        let _ = File::open(folder).and_then(|folder| folder.sync_all());
        Ok(())
    };
    attempt().map_err(|error| {
        // The first error is the one to report.
        let _ = fs::remove_file(&partial);
        Error::write(path)(error)
    })
}

/// Refuses to write a result over a file that it is made from.
///
/// # Errors
///
/// [`Error::Input`] if `out` is one of the `inputs`, by any name.
pub fn check_spared<'a>(out: &Path, inputs: impl IntoIterator<Item = &'a Path>) -> Result<()> {
    // Opening a pipe would wait for its writer.
    let is_out = |input: &Path| input.is_file() && is_same_file(input, out).unwrap_or(false);
    if out.is_file() && inputs.into_iter().any(is_out) {
        return Err(Error::Input(out.into()));
    }
    Ok(())
}

/// The bytes of a model's file, if there is the memory to make tensors of them.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    let size = fs::metadata(path).map_err(Error::read(path))?.len();
    memory::check(&path.display().to_string(), 3 * u128::from(size))?;
    fs::read(path).map_err(Error::read(path))
}

/// Keeps other processes out of a folder while it lives. Some cluster file systems have no locks, and
/// work there is still worth having, so there it keeps nobody out.
#[derive(Debug)]
pub struct Lock(File);

impl Lock {
    /// Takes the lock, or refuses if another has it.
    pub fn take(folder: &Path) -> Result<Self> {
        let lock = Self::open(folder)?;
        match lock.0.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::Busy(folder.into())),
            Ok(()) | Err(TryLockError::Error(_)) => Ok(lock),
        }
    }

    /// Takes the lock once no other has it.
    pub fn wait_for(folder: &Path) -> Result<Self> {
        let lock = Self::open(folder)?;
        let _ = lock.0.lock();
        Ok(lock)
    }

    fn open(folder: &Path) -> Result<Self> {
        let file = fs::create_dir_all(folder).and_then(|()| File::create(folder.join(".lock")));
        file.map(Self).map_err(Error::write(folder))
    }
}

/// Closing is not enough: a process that another thread is starting has a copy of the open file.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The extension of `path` in lower case, or nothing.
pub fn extension(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

#[cfg(test)]
mod tests {
    use std::assert_matches;

    use std::io::Write;

    use super::*;

    #[test]
    fn a_lock_ends_with_its_owner_even_if_a_copy_of_its_file_lives_on() {
        let folder = tempfile::tempdir().unwrap();
        let lock = Lock::take(folder.path()).unwrap();
        let _inherited = lock.0.try_clone().unwrap();
        assert_matches!(Lock::take(folder.path()), Err(Error::Busy(_)));
        drop(lock);
        Lock::take(folder.path()).unwrap();
    }

    #[test]
    fn a_failed_write_leaves_the_old_file_and_nothing_else() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        replace(&path, |file| file.write_all(b"old")).unwrap();
        let failure = replace(&path, |file| {
            file.write_all(&[0; 100_000])?;
            Err(io::ErrorKind::StorageFull.into())
        });
        assert_matches!(failure, Err(Error::Write { .. }));
        assert_eq!(fs::read(&path).unwrap(), b"old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
