# A web server on each agent of docker-compose.yml. It is in Perl, which the
# smallest Debian and Ubuntu images have, and listens on all addresses, as a
# published port does not lead to a container's loopback.
name: web
instances: 2
resources: {cpus: 0.1, mem: 64MiB}
ports: [{name: http}]
constraints: [{attribute: hostname, op: unique}]
command: |
  exec perl - <<'EOF'
  use IO::Socket::INET;
  $| = 1;
  $SIG{CHLD} = "IGNORE";
  my $server = IO::Socket::INET->new(LocalPort => $ENV{PORT_HTTP}, Listen => 64, ReuseAddr => 1) or die "listen: $@";
  print "serving on http://127.0.0.1:$ENV{PORT_HTTP}\n";
  while (1) {
    my $client = $server->accept or next;
    next if fork // 1;
    alarm 10;
    my $request = <$client> // exit;
    1 while <$client> =~ /\S/;
    print $request =~ s/[^ -~]//gr, "\n";
    print $client "HTTP/1.0 200 OK\r\nContent-Type: text/plain\r\n\r\nHello from instance $ENV{TENDER_INSTANCE} of $ENV{TENDER_JOB}\n";
    exit;
  }
  EOF
