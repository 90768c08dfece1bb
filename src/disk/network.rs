//! Telling a network's file system from a disk of this machine.

use std::path::Path;

use crate::{Error, Result};

/// 9p and FUSE are as often local as not, so they are not refused.
pub fn may_be_network(folder: &Path) -> bool {
    #[cfg(target_os = "linux")]
    return rustix::fs::statfs(folder).is_ok_and(|found| [0x0102_1997, 0x6573_5546].contains(&(found.f_type as u32)));
    #[cfg(not(target_os = "linux"))]
    return {
        let _ = folder;
        false
    };
}

/// Whether it is a disk of this machine, whose folders' times change with what they hold.
pub fn is_surely_local(folder: &Path) -> bool {
    !may_be_network(folder) && refuse_network_disk(folder).is_ok()
}

/// The log's index is shared memory, which two machines cannot share.
pub fn refuse_network_disk(folder: &Path) -> Result<()> {
    let file_system = rustix::fs::statfs(folder).map_err(Error::at(folder))?;
    if is_network(&file_system) { Err(Error::NetworkDisk(folder.to_owned())) } else { Ok(()) }
}

#[cfg(target_os = "linux")]
fn is_network(file_system: &rustix::fs::StatFs) -> bool {
    // NFS, SMB, SMB2, CIFS, AFS, Ceph and Lustre, from statfs(2).
    const NETWORK: [u32; 7] = [0x6969, 0x517B, 0xFE53_4D42, 0xFF53_4D42, 0x5346_414F, 0x00C3_6400, 0x0BD0_0BD0];
    NETWORK.contains(&(file_system.f_type as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_network(file_system: &rustix::fs::StatFs) -> bool {
    const MNT_LOCAL: u64 = 0x1000;
    u64::from(file_system.f_flags) & MNT_LOCAL == 0
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    #[test]
    fn nfs_and_smb_are_told_from_local_file_systems() {
        let mut file_system = rustix::fs::statfs(std::env::temp_dir()).unwrap();
        for (magic, is_network) in [(0x6969_u32, true), (0xFE53_4D42, true), (0xEF53, false), (0x0102_1994, false)] {
            file_system.f_type = magic as _;
            assert_eq!(super::is_network(&file_system), is_network, "{magic:x}");
        }
    }
}
