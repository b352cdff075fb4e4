//! A web server on loopback that answers as a test tells it to, and notes what it is asked.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

pub struct Server {
    pub address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// `answer` is given the head of each request, and the connection, which then closes.
    pub fn new(answer: impl Fn(&str, &mut TcpStream) + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (server.requests.clone(), Arc::new(answer));
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
                let (head, answer) = (Vec::from_iter(lines).join("\n"), answer.clone());
                requests.lock().unwrap().push(head.split(" HTTP/").next().unwrap().to_owned());
                std::thread::spawn(move || answer(&head, &mut stream));
            }
        });
        server
    }

    /// Those since it was last asked, each like `GET /file`.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

/// `status` may be followed by lines of headers.
pub fn respond(head: &str, stream: &mut TcpStream, status: &str, body: &str) {
    let (length, body) = (body.len(), if head.starts_with("HEAD") { "" } else { body });
    let _ = write!(stream, "HTTP/1.1 {status}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}");
}
