//! `fetch_url`, against sites on loopback.

use trench_testkit::{Page, Run, Server, Site, ToolResult, Turn, Wire, json};

use crate::project;

fn fetching(urls: &[String]) -> Server {
    let calls = urls.iter().map(|url| Turn::call("fetch_url", json!({"url": url})));
    Server::start(calls.chain([Turn::text("ok")]))
}

/// The results of fetching each URL, with `answers` to the questions on the way.
fn fetch(urls: &[String], answers: &str) -> Vec<ToolResult> {
    let server = fetching(urls);
    Run::of(&mut project().command(&server, Wire::Messages), &format!("go\n{answers}")).success();
    server.request(urls.len()).all_results()
}

fn page(content_type: &'static str, body: impl Into<Vec<u8>>) -> ToolResult {
    let body = body.into();
    let site = Site::start(move |_| Page::new(200, content_type, body.clone()));
    fetch(&[site.url("/")], "y\n").remove(0)
}

#[test]
fn a_page_arrives_as_markdown_without_its_furniture() {
    let html = b"<title>Menu</title><style>p{}</style><nav>Home</nav><h2>Caf\xE9</h2><script>x()</script>\
        <ul><li><a href='/a'>One</a></ul><pre>a &lt; b</pre><img alt=logo src='data:image/png;base64,AAAA'>";
    let text = page("text/html; charset=ISO-8859-1", html).text;
    assert_eq!(text, "# Menu\n\n## Café\n\n- [One](/a)\n\n```\na < b\n```\n\nlogo");
    assert_eq!(page("application/json", r#"{"a": "<b>"}"#).text, r#"{"a": "<b>"}"#);
    assert!(page("application/zip", b"PK\0\0").text.contains("Not text"));
}

#[test]
fn endless_nesting_and_size_are_bounded() {
    assert!(page("text/html", "<div>".repeat(200_000)).text.starts_with("<div>"));
    assert!(page("text/html", "<b><div></b>".repeat(100_000)).text.starts_with("<b>"));
    let wide = "<table><tr><th colspan=999999999 rowspan=999999999>a<tr><td>b</table>";
    assert!(page("text/html", wide).text.len() < 30_000);
    let text = page("text/plain", "a line\n".repeat(2_000_000)).text;
    assert!(text.len() < 30_000 && text.contains("only the first 8"), "{}", text.len());
}

#[test]
fn the_rest_of_a_long_page_can_be_searched() {
    let site = Site::start(|_| Page::new(200, "text/plain", "a line\n".repeat(20_000) + "the end"));
    let url = site.url("/");
    let server = Server::with(move |request| match request.index {
        0 => Turn::call("fetch_url", json!({"url": url})),
        1 => {
            let text = request.results().remove(0).text;
            let path = text.rsplit_once(" is in ").unwrap().1.trim_end_matches(']');
            Turn::call("search_files", json!({"pattern": "end", "path": path}))
        }
        _ => Turn::text("ok"),
    });
    Run::of(&mut project().command(&server, Wire::Messages), "go\ny\n").success();
    assert!(server.request(2).results()[0].text.contains("20001: the end"));
}

#[test]
fn each_new_host_is_approved_once_after_a_redirect_too() {
    let other = Site::start(|_| Page::new(200, "text/plain", "arrived"));
    let target = other.url("/there");
    let site =
        Site::start(move |visit| Page::redirect(if visit.path == "/" { "/on" } else { &target }));

    let refused = fetch(&[site.url("/")], "y\nn\n");
    assert!(refused[0].is_error && other.visits().is_empty());
    assert_eq!(site.visits().len(), 2);

    let allowed = fetch(&[site.url("/"), other.url("/again")], "y\na\n");
    assert_eq!(allowed[0].text, format!("[redirected to {}]\narrived", other.url("/there")));
    assert_eq!(allowed[1].text, "arrived");
}

#[test]
fn unattended_nothing_is_fetched() {
    let site = Site::start(|_| Page::new(200, "text/plain", "text"));
    let server = fetching(&[site.url("/")]);
    project().run(&server, Wire::Messages, ["-p", "go"]).success();
    assert!(server.request(1).results()[0].is_error && site.visits().is_empty());
}

#[test]
fn failures_say_what_happened() {
    let site = Site::start(|visit| match visit.path.as_str() {
        "/loop" => Page::redirect("/loop"),
        "/file" => Page::redirect("file:///no/such/file"),
        _ => Page::new(404, "text/html", "<p>Gone</p>"),
    });
    let urls = [site.url("/loop"), site.url("/file"), site.url("/x"), "docs".to_owned()];
    let told = ["10 redirects", "Only http and https", "HTTP 404 Not Found\nGone", "Not a URL"];
    for (result, told) in fetch(&urls, "a\n").into_iter().zip(told) {
        assert!(result.is_error && result.text.contains(told), "{result:?}");
    }
}
