-- What do the customers of the synthetic sample shop buy together?
MINE ITEMSETS OF product PER order_id FROM sales WHERE quantity > 0
HAVING support >= 1% AND size >= 2
ORDER BY support DESC LIMIT 10;
