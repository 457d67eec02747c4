//! Refusing work that the machine's memory cannot hold.

use sysinfo::System;

use crate::error::{Error, Result};

/// Smaller needs are met without asking the system.
const SLIGHT: u128 = 1 << 27;

/// Refuses to go on unless about this many more bytes are free, on a system that can tell.
pub fn check(what: &str, needed: u128) -> Result<()> {
    if needed < SLIGHT {
        return Ok(());
    }
    let Ok(mut system) = System::new() else { return Ok(()) };
    system.refresh_memory();
    let container =
        system.cgroup_limits().map(|group| group.total_memory.saturating_sub(group.rss));
    let free = u128::from(system.available_memory().min(container.unwrap_or(u64::MAX)));
    #[cfg(unix)]
    let free = {
        use rustix::process::{Resource, getrlimit};
        getrlimit(Resource::As).current.map_or(free, |limit| free.min(limit.into()))
    };
    if needed > free {
        return Err(Error::Memory { what: what.into(), needed, free });
    }
    Ok(())
}

/// Makes room for `more` values in a vector whose final size is not known.
pub fn reserve<T>(what: &str, values: &mut Vec<T>, more: usize) -> Result<()> {
    if values.capacity() - values.len() < more {
        let growth = more.max(values.len() / 2);
        check(what, (values.len() as u128 + growth as u128) * size_of::<T>() as u128)?;
        values.reserve_exact(growth);
    }
    Ok(())
}
