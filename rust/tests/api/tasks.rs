use std::fs;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::Pin;
use std::sync::Arc;
use std::task::Poll;
use std::time::Duration;

use solosock::tokio::{Listener, take_over, wait_lock};
use solosock::{Code, Lock, Options, inspect, open_listener};
use tokio::net::UnixStream;
use tokio::task::{JoinHandle, yield_now};

use crate::support::{HANG, is_locked, scratch};

async fn is_pending(future: &mut (impl Future + Unpin)) -> bool {
    poll_fn(|context| Poll::Ready(Pin::new(&mut *future).poll(context).is_pending())).await
}

/// Runs `future` as a task, so that only its own waker can move it, up to its first sleep.
async fn started<T: Send + 'static>(
    future: impl Future<Output = T> + Send + 'static,
) -> JoinHandle<T> {
    let (running, is_running) = tokio::sync::oneshot::channel();
    let task = tokio::spawn(async move {
        running.send(()).unwrap();
        future.await
    });
    is_running.await.unwrap();
    task
}

async fn outcome<T>(task: JoinHandle<T>) -> T {
    tokio::time::timeout(HANG, task).await.expect("the task hung").unwrap()
}

async fn accepting(listener: &Arc<Listener>) -> JoinHandle<std::io::Result<()>> {
    let listener = listener.clone();
    started(async move { listener.accept().await.map(drop) }).await
}

#[tokio::test]
async fn every_accepting_task_is_woken() {
    let (_dir, path) = scratch();
    let listener = Arc::new(Listener::from(open_listener(&path).unwrap()));
    let tasks = [accepting(&listener).await, accepting(&listener).await];
    let _clients = [(); 2].map(|()| std::os::unix::net::UnixStream::connect(&path).unwrap());
    for task in tasks {
        outcome(task).await.unwrap();
    }
}

#[tokio::test]
async fn a_dropped_accept_loses_no_connection() {
    let (_dir, path) = scratch();
    let listener = Arc::new(Listener::from(open_listener(&path).unwrap()));
    let mut abandoned = Box::pin(listener.accept());
    assert!(is_pending(&mut abandoned).await);
    let _client = UnixStream::connect(&path).await.unwrap();
    yield_now().await;
    drop(abandoned);
    outcome(accepting(&listener).await).await.unwrap();
}

// One accept is parked and never polled again; the lock is closed under it.
#[tokio::test]
async fn close_ends_accept_and_guard_and_waits_for_neither() {
    let (_dir, path) = scratch();
    let lock = Lock::try_lock(&path).unwrap();
    let listener = Arc::new(Listener::from(lock.listen(Options::new()).unwrap()));
    let (mut parked, mut guard) = (Box::pin(listener.accept()), Box::pin(listener.guard()));
    assert!(is_pending(&mut parked).await && is_pending(&mut guard).await);
    let accept = accepting(&listener).await;
    // A second name shows whether the socket itself is closed, and not just unlinked.
    #[cfg(target_os = "linux")]
    fs::hard_link(&path, path.with_extension("link")).unwrap();
    lock.close().unwrap();
    #[cfg(target_os = "linux")]
    assert_eq!(inspect(path.with_extension("link")).unwrap().socket, solosock::SocketState::Stale);
    assert!(!is_pending(&mut guard).await);
    assert_eq!(outcome(accept).await.unwrap_err().kind(), ErrorKind::NotConnected);
}

// A task sleeps in accept; both files are deleted; a guard looks once and is dropped.
#[tokio::test]
async fn a_sleeping_accept_moves_to_the_guards_new_socket() {
    let (_dir, path) = scratch();
    let listener = Arc::new(Listener::from(open_listener(&path).unwrap()));
    let accept = accepting(&listener).await;
    fs::remove_file(&path).unwrap();
    fs::remove_file(path.with_extension("lock")).unwrap();
    assert!(is_pending(&mut Box::pin(listener.guard())).await);
    assert!(is_locked(&path));
    let _client = UnixStream::connect(&path).await.unwrap();
    outcome(accept).await.unwrap();
}

// A starter holds a new lock file, so the guard looks again soon; the socket is deleted.
#[tokio::test]
async fn a_guard_reports_its_loss() {
    let (_dir, path) = scratch();
    let listener = Listener::from(open_listener(&path).unwrap());
    fs::remove_file(path.with_extension("lock")).unwrap();
    let _starter = Lock::try_lock(&path).unwrap();
    let guard = started(async move { listener.guard().await }).await;
    fs::remove_file(&path).unwrap();
    assert_eq!(outcome(guard).await.unwrap_err().code(), Code::Lost);
}

#[tokio::test]
async fn the_next_waiter_moves_up_when_one_is_aborted() {
    let (_dir, path) = scratch();
    let holder = open_listener(&path).unwrap();
    let first = started(wait_lock(path.clone(), None)).await;
    let second = started(Listener::wait(path.clone(), Options::new(), None)).await;
    first.abort();
    assert!(first.await.unwrap_err().is_cancelled());
    drop(holder);
    let listener = Arc::new(outcome(second).await.unwrap());
    let _client = UnixStream::connect(&path).await.unwrap();
    outcome(accepting(&listener).await).await.unwrap();
}

#[tokio::test]
async fn a_wait_that_runs_out_explains_itself() {
    let (_dir, path) = scratch();
    let _holder = Lock::try_lock(&path).unwrap();
    let error = wait_lock(&path, Some(Duration::ZERO)).await.unwrap_err();
    assert_eq!(error.code(), Code::Locked);
    assert!(error.to_string().starts_with("gave up waiting for "), "{error}");
    assert_eq!(inspect(&path).unwrap().waiters, 0);
}

// A file is in the queue's place, so the waiter has no ticket; this task shares its thread.
#[tokio::test]
async fn the_runtime_keeps_running_beside_a_waiter_with_no_ticket() {
    let (_dir, path) = scratch();
    let holder = Lock::try_lock(&path).unwrap();
    fs::write(path.with_extension("queue"), "").unwrap();
    let waiter = started(wait_lock(path, Some(HANG))).await;
    assert!(!waiter.is_finished(), "the waiter kept the thread until its time ran out");
    drop(holder);
    drop(outcome(waiter).await.unwrap());
}

// A directory takes the lock file's place; a guard looks once and is dropped.
#[tokio::test]
async fn a_dropped_guard_has_told_of_its_failure() {
    let (_dir, path) = scratch();
    let listener = Listener::from(open_listener(&path).unwrap());
    fs::remove_file(path.with_extension("lock")).unwrap();
    fs::create_dir(path.with_extension("lock")).unwrap();
    let mut last = None;
    assert!(is_pending(&mut Box::pin(listener.guard_with(|failure| last = Some(failure)))).await);
    assert_eq!(last.unwrap().code(), Code::Io);
}

// A task sleeps in accept; the heir is parked; the holder is dropped; a client comes; only then
// is the heir polled again. Both copies of the socket have been in the same runtime.
#[tokio::test]
async fn a_holder_hands_over_to_an_heir_that_is_not_running() {
    let (_dir, path) = scratch();
    let holder = Listener::from(open_listener(&path).unwrap());
    assert!(is_pending(&mut Box::pin(holder.accept())).await);
    let mut heir = Box::pin(Listener::wait(path.clone(), Options::new(), None));
    while is_pending(&mut heir).await && inspect(&path).unwrap().heir.is_none() {
        yield_now().await;
    }
    drop(holder);
    let _client = UnixStream::connect(&path).await.unwrap();
    let listener = Arc::new(heir.await.unwrap());
    assert!(listener.inherited());
    outcome(accepting(&listener).await).await.unwrap();
}

// A holder with a lock closes its listener; the heir is cancelled; the holder lets go.
#[tokio::test]
async fn a_cancelled_heir_leaves_no_file_behind() {
    let (dir, path) = scratch();
    let lock = Lock::try_lock(&path).unwrap();
    let listener = lock.listen(Options::new()).unwrap();
    let heir = started(take_over(path.clone(), Options::new(), None)).await;
    while inspect(&path).unwrap().heir.is_none() {
        yield_now().await;
    }
    drop(listener);
    assert!(path.exists());
    heir.abort();
    assert!(heir.await.unwrap_err().is_cancelled());
    drop(lock);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 1, "only the lock file stays");
}

// A task sleeps in accept; a client comes and the listener drains, unseen by the runtime.
#[tokio::test]
async fn a_drained_listener_accepts_whom_the_runtime_has_not_seen() {
    let (_dir, path) = scratch();
    let listener = Arc::new(Listener::from(open_listener(&path).unwrap()));
    let accept = accepting(&listener).await;
    let _client = std::os::unix::net::UnixStream::connect(&path).unwrap();
    listener.drain().unwrap();
    outcome(accept).await.unwrap();
    let ended = outcome(accepting(&listener).await).await;
    assert_eq!(ended.unwrap_err().kind(), ErrorKind::NotConnected);
}
