//! Passing descriptors over a Unix socket.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::cmsg_space;
use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, ReturnFlags, recvmsg};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

use super::unix::{Errno, Result, restart};

/// Room for all that one message can carry: macOS leaks the descriptors that do not fit.
const MAX_DESCRIPTORS: usize = 512;

/// Sends `data` and `fd` as one message, without blocking and without `SIGPIPE`.
pub(crate) fn send_descriptor(socket: impl AsFd, data: &[u8], fd: BorrowedFd<'_>) -> Result<()> {
    #[cfg(not(target_vendor = "apple"))]
    let flags = SendFlags::DONTWAIT | SendFlags::NOSIGNAL;
    #[cfg(target_vendor = "apple")]
    let flags =
        rustix::net::sockopt::set_socket_nosigpipe(&socket, true).map(|()| SendFlags::DONTWAIT)?;

    let (fds, mut space) = ([fd], [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))]);
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    let sent = restart(|| sendmsg(&socket, &[IoSlice::new(data)], &mut control, flags))?;
    if sent == data.len() { Ok(()) } else { Err(Errno::MSGSIZE) }
}

/// Reads one message without blocking, and gives its length and its descriptors, which are
/// close-on-exec. A truncated message is an error, and its descriptors are closed.
pub(crate) fn receive_descriptors(
    socket: impl AsFd,
    data: &mut [u8],
) -> Result<(usize, Vec<OwnedFd>)> {
    #[cfg(not(target_vendor = "apple"))]
    let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
    #[cfg(target_vendor = "apple")]
    let flags = RecvFlags::DONTWAIT;

    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(MAX_DESCRIPTORS))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let message = restart(|| recvmsg(&socket, &mut [IoSliceMut::new(data)], &mut control, flags))?;
    let mut fds = Vec::new();
    for part in control.drain() {
        if let RecvAncillaryMessage::ScmRights(rights) = part {
            fds.extend(rights);
        }
    }
    #[cfg(target_vendor = "apple")]
    for fd in &fds {
        rustix::io::fcntl_setfd(fd, rustix::io::FdFlags::CLOEXEC)?;
    }
    if message.flags.intersects(ReturnFlags::TRUNC | ReturnFlags::CTRUNC) {
        return Err(Errno::MSGSIZE);
    }
    Ok((message.bytes, fds))
}
