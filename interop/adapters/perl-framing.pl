#!/usr/bin/env perl
# A whole adapter with nothing but Perl's own modules, for a small SSE and JSON Lines reader.
use v5.36;
use JSON::PP;

my $json = JSON::PP->new->utf8;

sub received {
    my ($input) = @_;
    my $bytes = pack 'C*', map { @{$_} } @{ $input->{chunks} };
    return $bytes =~ s/\A\xEF\xBB\xBF//r;
}

sub events {
    my (@payloads) = @_;
    my $events = eval { [ map { $json->decode($_) } @payloads ] };
    return ( status => 'rejected', reason => "$@" ) if !$events;
    return ( status => 'ok', output => { events => $events } );
}

sub read_sse {
    my ($input) = @_;
    my ( @payloads, @data );
    for my $line ( received($input) =~ /([^\r\n]*)(?:\r\n|\r|\n)/g ) {
        if ( $line =~ /\Adata(?:\z|:[ ]?(.*))/s ) {
            push @data, $1 // q{};
        }
        elsif ( $line eq q{} && @data ) {
            push @payloads, join "\n", splice @data;
        }
    }
    return events(@payloads);
}

my %operations = (
    'read-sse'   => \&read_sse,
    'read-jsonl' => sub ($input) { events( grep {/\S/} split /\n/, received($input) ) },
    'write-sse'  => sub ($input) {
        my $payload = JSON::PP->new->encode( $input->{event} );
        return ( status => 'ok', output => { text => "data: $payload\n\n" } );
    },
);
my %hello = ( protocol => 1, name => 'perl-framing', operations => [ keys %operations ] );
$operations{hello} = sub ($) { ( status => 'ok', output => \%hello ) };

STDOUT->autoflush;
while ( my $line = readline STDIN ) {
    my $request = $json->decode($line);
    my %reply   = $operations{ $request->{operation} }->( $request->{input} );
    say $json->encode( { id => $request->{id}, %reply } );
}
