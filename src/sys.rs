//! Every `unsafe` call of the product: signals, limits, disk space, the allocator and foreign sockets.
#![allow(unsafe_code)]

use socket2::{SockRef, Socket};
use std::io;
use std::mem::{MaybeUninit, zeroed};
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsRawFd, BorrowedFd, RawFd};
use std::path::Path;
use std::time::Duration;

const STOP_SIGNALS: [libc::c_int; 2] = [libc::SIGTERM, libc::SIGINT];

fn signal_set(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: the set is initialised by `sigemptyset` before any other use.
    unsafe {
        let mut set = zeroed();
        libc::sigemptyset(&mut set);
        for signal in signals {
            libc::sigaddset(&mut set, *signal);
        }
        set
    }
}

/// Holds back the signals that threads wait for. Threads inherit this, so call it before starting any.
pub fn reserve_signals() {
    for signals in [&STOP_SIGNALS[..], &[libc::SIGIO]] {
        // SAFETY: the set is valid, and the old one is not asked for.
        unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, &signal_set(signals), std::ptr::null_mut()) };
    }
}

pub fn wait_for_stop_signal() {
    // SAFETY: both pointers are to live values.
    unsafe { libc::sigwait(&signal_set(&STOP_SIGNALS), &mut 0) };
}

/// Sleeps until a client connects to `listener`, which someone else accepts from, or until `limit`.
/// `none_yet` looks once more after the alarm is set, so that no client slips in between.
#[cfg(target_os = "linux")]
pub fn wait_for_connection(listener: &impl AsRawFd, limit: Duration, none_yet: impl FnOnce() -> bool) {
    let descriptor = listener.as_raw_fd();
    let limit = libc::timespec { tv_sec: limit.as_secs() as _, tv_nsec: 0 };
    // SAFETY: these calls only set flags of a live descriptor and read the values passed.
    unsafe {
        let flags = libc::fcntl(descriptor, libc::F_GETFL);
        libc::fcntl(descriptor, libc::F_SETOWN, libc::getpid());
        libc::fcntl(descriptor, libc::F_SETFL, flags | libc::O_ASYNC);
        if none_yet() {
            libc::sigtimedwait(&signal_set(&[libc::SIGIO]), std::ptr::null_mut(), &limit);
        }
        libc::fcntl(descriptor, libc::F_SETFL, flags);
    }
}

#[cfg(not(target_os = "linux"))]
pub fn wait_for_connection(_: &impl AsRawFd, limit: Duration, _: impl FnOnce() -> bool) {
    std::thread::sleep(limit.min(Duration::from_secs(1)));
}

#[derive(Clone, Copy)]
pub struct Interest {
    pub read: bool,
    pub write: bool,
}

/// Sleeps until one of the sockets is ready for what is wanted of it, or until `limit`.
pub fn wait_for_either(sockets: [(&impl AsRawFd, Interest); 2], limit: Duration) {
    let mut watched = sockets.map(|(socket, Interest { read, write })| {
        let events = if read { libc::POLLIN } else { 0 } | if write { libc::POLLOUT } else { 0 };
        // A closed socket is reported whatever was asked for, unless it is left out.
        libc::pollfd { fd: if events == 0 { -1 } else { socket.as_raw_fd() }, events, revents: 0 }
    });
    // SAFETY: the array has the two entries that the call is told of.
    unsafe { libc::poll(watched.as_mut_ptr(), 2, limit.as_millis() as libc::c_int + 1) };
}

/// Raises the soft limit on open descriptors as far as is useful, and returns it.
pub fn raise_descriptor_limit() -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call reads or fills the one live struct that it is given.
    unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        let useful = if cfg!(target_os = "macos") { 10_240 } else { 65_536 };
        limit.rlim_cur = limit.rlim_max.min(useful).max(limit.rlim_cur);
        libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
    }
    limit.rlim_cur as usize
}

/// Runs `start`, and has the threads that it starts, and theirs, wait for their turn when they wake instead of
/// interrupting another. Under load they then work in batches, with far fewer context switches.
pub fn with_patient_threads<T>(start: impl FnOnce() -> T) -> T {
    let set_batch = |_is_batch: bool| {
        #[cfg(target_os = "linux")]
        // SAFETY: the parameters are a live struct, and zero is right for both policies.
        unsafe {
            libc::sched_setscheduler(0, if _is_batch { libc::SCHED_BATCH } else { libc::SCHED_OTHER }, &zeroed());
        }
    };
    set_batch(true);
    let started = start();
    set_batch(false);
    started
}

/// Keeps the allocator from holding an arena for each of many threads.
pub fn tune_allocator() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `mallopt` only sets parameters.
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 2);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 512 * 1024);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * 1024 * 1024);
    }
}

/// Returns freed memory to the system, and lets go of the program's own pages until they are next used.
pub fn release_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `malloc_trim` touches only free memory. The linker puts only read-only, file-backed pages between its two
    // symbols, and the kernel maps those again on demand.
    unsafe {
        unsafe extern "C" {
            static __executable_start: u8;
            static etext: u8;
        }
        libc::malloc_trim(0);
        let (start, end) = (&raw const __executable_start, &raw const etext);
        let whole_pages = (end.addr() - start.addr()) & !0xffff;
        libc::madvise(start.cast_mut().cast(), whole_pages, libc::MADV_DONTNEED);
    }
}

#[derive(Clone, Copy)]
pub struct DiskSpace {
    pub total: u64,
    pub free: u64,
}

pub fn disk_space(path: &Path) -> io::Result<DiskSpace> {
    let path = std::ffi::CString::new(path.as_os_str().as_encoded_bytes())?;
    let mut stats = MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the path ends in NUL, and the struct is read only after the call has filled it.
    let stats = unsafe {
        if libc::statvfs(path.as_ptr(), stats.as_mut_ptr()) != 0 {
            return Err(io::Error::last_os_error());
        }
        stats.assume_init()
    };
    let bytes = |blocks: libc::fsblkcnt_t| (u128::from(blocks) * u128::from(stats.f_frsize)) as u64;
    Ok(DiskSpace { total: bytes(stats.f_blocks), free: bytes(stats.f_bavail) })
}

/// Waits until all that was written to the file system of `file` is on its disk: one wait for any number of files.
pub fn sync_file_system(file: &std::fs::File) -> io::Result<()> {
    // SAFETY: neither call takes a pointer, and the descriptor is open.
    #[cfg(target_os = "linux")]
    if unsafe { libc::syncfs(file.as_raw_fd()) } != 0 {
        return Err(io::Error::last_os_error());
    }
    #[cfg(not(target_os = "linux"))]
    unsafe {
        libc::sync()
    };
    file.sync_all()
}

/// Sets the disk to work on what was written to `file`, and does not wait for it.
pub fn start_writing_out(_file: &std::fs::File) {
    // SAFETY: the call takes no pointer, and the descriptor is open.
    #[cfg(target_os = "linux")]
    unsafe {
        libc::sync_file_range(_file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE)
    };
}

/// What a descriptor number held when it was looked at.
pub enum Descriptor {
    Closed,
    Other,
    Accepted(AcceptedSocket),
}

/// A connection that tiny_http owns. It may be closed, and its number reused, at any moment.
#[derive(Clone, Copy)]
pub struct AcceptedSocket {
    descriptor: RawFd,
    port: u16,
    pub peer: SocketAddr,
}

/// Says whether `descriptor` is a connection accepted on `port`.
pub fn inspect(descriptor: RawFd, port: u16) -> Descriptor {
    // SAFETY: the number is used only to ask for addresses, which on any other descriptor merely fails.
    let borrowed = unsafe { BorrowedFd::borrow_raw(descriptor) };
    let socket = SockRef::from(&borrowed);
    match socket.peer_addr().map(|peer| peer.as_socket()) {
        Ok(Some(peer))
            if socket.local_addr().ok().and_then(|own| own.as_socket()).is_some_and(|own| own.port() == port) =>
        {
            Descriptor::Accepted(AcceptedSocket { descriptor, port, peer })
        }
        Err(error) if error.raw_os_error() == Some(libc::EBADF) => Descriptor::Closed,
        _ => Descriptor::Other,
    }
}

#[derive(Clone, Copy)]
pub enum Ending {
    StopReading,
    /// What has been written still goes out.
    Close,
    /// For a client that is still sending: after a plain close it could wait minutes for room that never comes.
    Reset,
}

impl Ending {
    fn apply(self, socket: &Socket) -> bool {
        match self {
            Self::StopReading => socket.shutdown(Shutdown::Read),
            Self::Close => socket.shutdown(Shutdown::Both),
            Self::Reset => socket.set_linger(Some(Duration::ZERO)).and_then(|()| socket.shutdown(Shutdown::Both)),
        }
        .is_ok()
    }
}

impl AcceptedSocket {
    /// False when the descriptor no longer holds this connection.
    pub fn end(self, ending: Ending) -> bool {
        // SAFETY: on a number that has been closed or reused, these calls fail or give a descriptor that is checked.
        let borrowed = unsafe { BorrowedFd::borrow_raw(self.descriptor) };
        let is_ours =
            |descriptor| matches!(inspect(descriptor, self.port), Descriptor::Accepted(now) if now.peer == self.peer);
        // A duplicate cannot change between the check and the shutdown.
        match borrowed.try_clone_to_owned().map(Socket::from) {
            Ok(duplicate) if is_ours(duplicate.as_raw_fd()) => ending.apply(&duplicate),
            // It may be SQLite's file by now, and closing a duplicate of that would drop its locks.
            Ok(duplicate) if duplicate.r#type().is_err() => {
                std::mem::forget(duplicate);
                false
            }
            // With no descriptor to spare, closing connections is the only way to get one.
            Err(_) if is_ours(self.descriptor) => ending.apply(&SockRef::from(&borrowed)),
            _ => false,
        }
    }

    /// How much the kernel will take for sending without a wait. It grows with the connection's speed.
    pub fn send_room(self) -> Option<u64> {
        // SAFETY: asking for an option of a number that has been closed or reused is harmless.
        let borrowed = unsafe { BorrowedFd::borrow_raw(self.descriptor) };
        // The kernel counts its own bookkeeping as part of the buffer.
        SockRef::from(&borrowed).send_buffer_size().ok().map(|size| size as u64 / 2)
    }

    /// How many bytes the peer has sent in all.
    #[cfg(target_os = "linux")]
    pub fn bytes_received(self) -> Option<u64> {
        /// The kernel's `tcp_info`, as far as `tcpi_bytes_received`.
        #[repr(C)]
        struct TcpInfo {
            earlier_fields: [u64; 16],
            bytes_received: u64,
        }
        let mut info = TcpInfo { earlier_fields: [0; 16], bytes_received: 0 };
        let mut length = size_of::<TcpInfo>() as libc::socklen_t;
        // SAFETY: the kernel writes at most `length` bytes to `info`.
        let failed = unsafe {
            libc::getsockopt(self.descriptor, libc::IPPROTO_TCP, libc::TCP_INFO, (&raw mut info).cast(), &mut length)
        };
        (failed == 0).then_some(info.bytes_received)
    }

    #[cfg(not(target_os = "linux"))]
    pub fn bytes_received(self) -> Option<u64> {
        None
    }
}
