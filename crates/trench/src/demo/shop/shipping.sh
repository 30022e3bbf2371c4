# All amounts are in cents.
FREE_FROM=5000
FLAT_RATE=495

# Prints the cost of shipping an order.
shipping() {
    subtotal=$1
    echo $((subtotal > FREE_FROM ? 0 : FLAT_RATE))
}
