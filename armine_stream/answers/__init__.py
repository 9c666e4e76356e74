"""What is derived from itemsets: condensed sets, rules, recounts, recommendations and profiles."""
