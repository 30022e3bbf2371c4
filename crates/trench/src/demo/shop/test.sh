. ./shipping.sh

status=0
expect() {
    actual=$(shipping "$1")
    if [ "$actual" = "$2" ]; then
        echo "ok: an order of $1 ships for $2"
    else
        echo "FAILED: an order of $1 should ship for $2, not $actual"
        status=1
    fi
}

expect 4999 495
expect 5000 0
expect 5001 0
exit $status
