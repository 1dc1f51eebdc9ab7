//! How much working memory a job may take.

use std::path::Path;

use crate::cpu::Memo;

/// For arrays in memory. With stacks and tables, a call then stays within 256 MiB.
const IN_MEMORY: usize = 192 << 20;
/// For files, where larger blocks read less halo.
const STREAMED: usize = 512 << 20;

/// Bytes of working memory, on the host and on the GPU alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Budget {
    pub usual: usize,
    /// For a window that the usual is far too small for. A default gives way to one; what the user set does not.
    pub most: usize,
}

impl Budget {
    /// `in_memory` is the size of the job's arrays if they all are in memory.
    pub fn new(asked: Option<u64>, in_memory: Option<usize>) -> Self {
        static LIMIT: Memo<Option<usize>> = Memo::new();
        Self::within(asked, in_memory, *LIMIT.get_or_init(|| memory_limit(Path::new("/"))))
    }

    fn within(asked: Option<u64>, in_memory: Option<usize>, limit: Option<usize>) -> Self {
        if let Some(bytes) = asked {
            let bytes = usize::try_from(bytes).unwrap_or(usize::MAX);
            return Self { usual: bytes, most: bytes };
        }
        let usual = in_memory.map_or(STREAMED, |bytes| (bytes / 16).clamp(IN_MEMORY, STREAMED));
        let limit = limit.unwrap_or(usize::MAX);
        Self { usual: usual.min(limit / 4), most: (16 * IN_MEMORY).min(limit / 2) }
    }
}

/// The least of the machine's memory and the limits of this process's control groups, as Linux shows them under `root`.
fn memory_limit(root: &Path) -> Option<usize> {
    let read = |path: &Path| std::fs::read_to_string(root.join(path)).unwrap_or_default();
    let total = read(Path::new("proc/meminfo")).split_whitespace().nth(1).and_then(|kib| kib.parse::<usize>().ok());
    let mut limits: Vec<usize> = total.iter().map(|kib| kib << 10).collect();
    for line in read(Path::new("proc/self/cgroup")).lines() {
        let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
            [_, "", group] => ("sys/fs/cgroup", "memory.max", group),
            [_, kinds, group] if kinds.contains("memory") => ("sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
            _ => continue,
        };
        // A limit on any group above holds too, and a container sees its own group as the top.
        let groups = Path::new(group.trim_start_matches('/')).ancestors();
        limits.extend(
            groups.filter_map(|group| read(&Path::new(mount).join(group).join(file)).trim().parse::<usize>().ok()),
        );
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit_with(files: &[(&str, &str)]) -> Option<usize> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            std::fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(name), text).unwrap();
        }
        memory_limit(root.path())
    }

    #[test]
    fn the_tightest_limit_is_found() {
        let machine = ("proc/meminfo", "MemTotal: 8 kB\n");
        let nested = [("proc/self/cgroup", "0::/a/b\n"), ("sys/fs/cgroup/a/b/memory.max", "max\n")];
        assert_eq!(limit_with(&[]), None);
        assert_eq!(limit_with(&[machine, nested[0], nested[1]]), Some(8192));
        assert_eq!(limit_with(&[machine, nested[0], nested[1], ("sys/fs/cgroup/a/memory.max", "500\n")]), Some(500));
        let first_version = ("sys/fs/cgroup/memory/memory.limit_in_bytes", "700\n");
        assert_eq!(limit_with(&[machine, ("proc/self/cgroup", "5:memory:/docker/c\n"), first_version]), Some(700));
    }

    #[test]
    fn only_defaults_bend_to_the_limit() {
        assert_eq!(Budget::within(None, None, Some(400 << 20)), Budget { usual: 100 << 20, most: 200 << 20 });
        assert_eq!(Budget::within(None, Some(1000), None).usual, IN_MEMORY);
        assert_eq!(Budget::within(Some(999), None, Some(400)), Budget { usual: 999, most: 999 });
    }
}
