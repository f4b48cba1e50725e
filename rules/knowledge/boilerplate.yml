# Text that many answers share. Twelve bytes that lie inside one of these are never tracked.
strayflow_knowledge: 1

boilerplate:
  - text: "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n<title>"
  - text: '<!DOCTYPE html><html lang="en"><head><meta charset="utf-8"><title>'
  - text: '<!doctype html><html lang="en"><head><meta charset="UTF-8"><title>'
  - text: '<!DOCTYPE html><html><head><meta charset="utf-8"><title>'
  - text: '<!DOCTYPE html><html><head><title>'
  - text: '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 4.01//EN" "http://www.w3.org/TR/html4/strict.dtd">'
  - text: '<!DOCTYPE HTML PUBLIC "-//IETF//DTD HTML 2.0//EN">'
  - text: '<html xmlns="http://www.w3.org/1999/xhtml">'
  - text: '<meta name="viewport" content="width=device-width, initial-scale=1">'
  - text: '<meta name="viewport" content="width=device-width, initial-scale=1.0">'
  - text: '<meta http-equiv="Content-Type" content="text/html; charset=utf-8">'
  - text: '<meta http-equiv="X-UA-Compatible" content="IE=edge">'
  - text: '<link rel="stylesheet" type="text/css" href="'
  - text: '<script type="text/javascript" src="'
  - text: '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 '
  - text: "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<"
  - text: "<?xml version=\"1.0\" encoding=\"utf-8\"?>\n<"
  - text: ' xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance" '
  - text: "<html>\r\n<head><title>404 Not Found</title></head>\r\n<body>\r\n<center><h1>404 Not Found</h1></center>\r\n<hr><center>nginx"
  - text: 'The requested URL was not found on the server. If you entered the URL manually please check your spelling and try again.'
  - text: '{"jsonrpc": "2.0", "id": 1, "result": {"'
  - text: '{"jsonrpc":"2.0","id":1,"result":{"'
  - text: '"application/x-www-form-urlencoded; charset=UTF-8"'
  - text: '"Content-Type": "application/json; charset=utf-8"'
  - text: 'ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789'
  - text: 'Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1'
  - text: 'Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1'
  - text: 'Mozilla/5.0 (Macintosh; Intel Mac OS X 10_15_7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1'
  - text: '0123456789abcdefghijklmnopqrstuvwxyz'
  - text: "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: "
  # How every key or token of a kind begins.
  - text: 'sk-ant-api03-'
  - text: 'github_pat_11'
  - text: 'IQoJb3JpZ2luX2VjE'
  - text: 'FwoGZXIvYXdzE'
  - text: 'pypi-AgEIcHlwaS5vcmcCJ'
  - text: 'eyJhbGciOiJSUzI1NiIsImtpZCI6I'
  - text: 'eyJhbGciOiJIUzI1NiIsInR5cCI6IkpXVCJ9.eyJ'
  - text: 'eyJ0eXAiOiJKV1QiLCJhbGciOiJSUzI1NiIs'
  - text: 'b3BlbnNzaC1rZXktdjEAAAAABG5vbmUAAAAEbm9uZQAAAAAAAAABAAAAMwAAAAtzc2gtZW'
  - text: 'iVBORw0KGgoAAAANSUhEUgAA'
  - text: '/9j/4AAQSkZJRgABAQAAAQABAAD/2wBDA'
