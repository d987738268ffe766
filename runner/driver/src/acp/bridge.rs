//! Baton's tools on stdio, for an agent that takes no MCP server by URL. That server keeps no session and
//! answers in plain JSON, so each line is one request.

pub(crate) const FLAG: &str = "--bridge";

pub(crate) async fn serve(url: &str) -> anyhow::Result<()> {
    let client = crate::loopback_client()?;
    for line in std::io::stdin().lines() {
        let post = client.post(url).header("content-type", "application/json");
        let answer = post.header("accept", "application/json, text/event-stream").body(line?).send().await?;
        // A notification has none.
        if let Ok(answer) = serde_json::from_slice::<serde_json::Value>(&answer.bytes().await?) {
            println!("{answer}");
        }
    }
    Ok(())
}
