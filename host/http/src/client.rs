//! Building a client, and reading what it gets.

use std::error::Error;
use std::time::Duration;

use reqwest::{ClientBuilder, Response};

/// A client that follows no redirect, as one could carry a credential to another host.
pub fn client_builder(connect_timeout: Duration) -> ClientBuilder {
    reqwest::Client::builder()
        .user_agent(concat!("scorebox/", env!("CARGO_PKG_VERSION")))
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(connect_timeout)
}

/// Why a body was not read to its end.
#[derive(Debug)]
pub enum BodyError {
    /// It is longer than the cap, or the server said that it would be.
    TooLarge,
    /// The transfer broke off or timed out.
    Transport(reqwest::Error),
}

/// The rest of `response`. Reading stops at `max_bytes`, so a server cannot fill our memory.
pub async fn read_body(response: &mut Response, max_bytes: usize) -> Result<Vec<u8>, BodyError> {
    watch_body(response, max_bytes, |_| {}).await
}

/// The same, showing each part to `watch` as it arrives.
pub async fn watch_body(
    response: &mut Response,
    max_bytes: usize,
    mut watch: impl FnMut(&[u8]),
) -> Result<Vec<u8>, BodyError> {
    if response.content_length().is_some_and(|announced| announced > max_bytes as u64) {
        return Err(BodyError::TooLarge);
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(BodyError::Transport)? {
        if chunk.len() > max_bytes - body.len() {
            return Err(BodyError::TooLarge);
        }
        watch(&chunk);
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// The innermost cause. It says what happened and, unlike the outer ones, does not repeat the URL and its query.
pub fn root_cause<'a>(mut error: &'a (dyn Error + 'static)) -> &'a (dyn Error + 'static) {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::net::TcpListener;

    use super::*;

    /// The response of a server that sends `reply` and hangs up.
    async fn response_to(reply: &'static str) -> Response {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        std::thread::spawn(move || {
            let (mut stream, _) = listener.accept().unwrap();
            BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
            stream.write_all(reply.as_bytes()).unwrap();
        });
        let client = client_builder(Duration::from_secs(60)).no_proxy().tls_certs_only([]).build().unwrap();
        client.get(url).send().await.unwrap()
    }

    #[tokio::test]
    async fn a_body_may_reach_the_cap_but_not_pass_it() {
        for reply in ["HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello", "HTTP/1.1 200 OK\r\n\r\nhello"] {
            assert_eq!(read_body(&mut response_to(reply).await, 5).await.unwrap(), b"hello");
            assert!(matches!(read_body(&mut response_to(reply).await, 4).await, Err(BodyError::TooLarge)));
        }
    }

    #[tokio::test]
    async fn a_redirect_is_not_followed() {
        let response = response_to("HTTP/1.1 302 Found\r\nlocation: /elsewhere\r\n\r\n").await;
        assert_eq!(response.status(), 302);
    }
}
