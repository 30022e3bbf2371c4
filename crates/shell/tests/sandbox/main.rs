//! Real processes.
use tokio::io::AsyncReadExt;
use trench_shell::*;
#[tokio::test]
async fn survivors_are_reported_and_can_be_ended() {
    let sandbox = Sandbox::new(Policy::default(), vec![], None);
    let script = "trap '' TERM; setsid sleep 600 & echo ok; exit 3";
    let mut process =
        sandbox.spawn(Spawn::script(script, "/", Access::unconfined())).await.unwrap();
    let exit = process.wait().await;
    assert_eq!((exit.code, exit.survivors), (3, true));
    process.kill();
    process.ended().await;
    let mut text = String::new();
    process.stdout.take().unwrap().read_to_string(&mut text).await.unwrap();
    assert_eq!(text, "ok\n");
}
