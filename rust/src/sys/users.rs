//! User and group lookup, through the C library so that NSS applies.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;
use std::ptr;

use super::unix::{Errno, Result};

pub(crate) fn group_id(name: &str) -> Result<Option<u32>> {
    let Ok(name) = CString::new(name) else { return Ok(None) };
    look_up(
        // SAFETY: `name` is a C string, and `look_up` supplies the rest.
        |entry, text, size, found| unsafe {
            libc::getgrnam_r(name.as_ptr(), entry, text, size, found)
        },
        |group: &libc::group| group.gr_gid,
    )
}

pub(crate) fn user_name(uid: u32) -> Option<String> {
    look_up(
        // SAFETY: `look_up` supplies valid pointers.
        |entry, text, size, found| unsafe { libc::getpwuid_r(uid, entry, text, size, found) },
        // SAFETY: the name is a C string in the buffer, which outlives this closure.
        |user: &libc::passwd| unsafe { CStr::from_ptr(user.pw_name) }.to_string_lossy().into(),
    )
    .ok()?
}

/// Runs one of the `get*_r` functions, growing its buffer until the entry fits.
fn look_up<Entry, T>(
    call: impl Fn(*mut Entry, *mut c_char, usize, *mut *mut Entry) -> c_int,
    read: impl FnOnce(&Entry) -> T,
) -> Result<Option<T>> {
    let mut text = vec![0; 1024];
    loop {
        let (mut entry, mut found) = (MaybeUninit::uninit(), ptr::null_mut());
        match call(entry.as_mut_ptr(), text.as_mut_ptr(), text.len(), &mut found) {
            // SAFETY: on success `found` is null or points to `entry`, now filled in.
            0 => return Ok(unsafe { found.as_ref() }.map(read)),
            // An image with no /etc/group has no such group either.
            libc::ENOENT => return Ok(None),
            libc::EINTR => {}
            libc::ERANGE if text.len() < 1 << 26 => text.resize(text.len() * 2, 0),
            errno => return Err(Errno::from_raw_os_error(errno)),
        }
    }
}
