# tidemill run examples/tables/orders.yaml
# tidemill versions preview orders/clean/totals
# Then edit orders.csv, run the job again, and: tidemill versions compare orders
name: shop
source: {adapter: folder, path: ., pattern: orders.csv, settle: PT0S}
snapshot: {dataset: orders, key: order}
pipeline:
  nodes:
    clean:
      engine: transform
      with:
        rules:
          - {name: drop-refunds, table: orders, sql: "SELECT * FROM orders WHERE amount > 0"}
          - name: totals
            table: totals
            key: city
            sql: SELECT city, count(*) AS orders, sum(amount) AS total FROM orders GROUP BY city ORDER BY city
    save: {engine: output-writer, after: [clean]}
