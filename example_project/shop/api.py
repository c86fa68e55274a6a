from django.http import HttpRequest, JsonResponse
from django.shortcuts import get_object_or_404
from django.utils.safestring import mark_safe
from django_filters import CharFilter
from rest_framework import exceptions, pagination, routers, viewsets
from rest_framework.request import Request

from django_snowflake.filters import SnowflakeFilter, SnowflakeFilterSet
from django_snowflake.rest_framework import (
    PublicIDRelatedField,
    SnowflakeModelSerializer,
    SnowflakeSerializerField,
)

from .models import Customer, Order, OrderLine, Tag

# In the browsable API, a box to paste an ID into, instead of a menu of every row.
TEXT_BOX = {"style": {"base_template": "input.html", "input_type": "text"}}


class Shop(routers.APIRootView):
    def get_view_description(self, html: bool = False) -> str:
        return mark_safe('<p>Try every call in the <a href="docs/">API docs</a>.</p>')


class NewestFirst(pagination.CursorPagination):
    ordering = "-id"
    page_size = 20

    def decode_cursor(self, request: Request) -> pagination.Cursor | None:
        # DRF passes the cursor's position to the ORM unchecked, and clients can alter it.
        cursor = super().decode_cursor(request)
        if cursor and cursor.position is not None:
            try:
                SnowflakeSerializerField().to_internal_value(cursor.position)
            except exceptions.ValidationError:
                raise exceptions.NotFound(self.invalid_cursor_message) from None
        return cursor


class CustomerSerializer(SnowflakeModelSerializer):
    class Meta:
        model = Customer
        fields = ["public_id", "name", "email", "orders"]
        read_only_fields = ["orders"]


class TagSerializer(SnowflakeModelSerializer):
    class Meta:
        model = Tag
        fields = ["id", "name"]


class OrderSerializer(SnowflakeModelSerializer):
    serializer_related_field = PublicIDRelatedField  # For each relation that has a public ID.

    class Meta:
        model = Order
        fields = ["id", "invoice_number", "customer", "tags", "lines"]
        read_only_fields = ["lines"]
        extra_kwargs = {"customer": TEXT_BOX}


class OrderLineSerializer(SnowflakeModelSerializer):
    class Meta:
        model = OrderLine
        fields = ["id", "order", "product", "quantity"]
        extra_kwargs = {"order": TEXT_BOX}


class OrderFilter(SnowflakeFilterSet):
    customer = CharFilter("customer__public_id", label="Customer")

    class Meta:
        model = Order
        fields = {
            "id": ["exact", "in", "gt", "timestamp__gte", "timestamp__lt", "timestamp__date"],
            "tags": ["exact"],
        }


class OrderLineFilter(SnowflakeFilterSet):
    order = SnowflakeFilter(label="Order")

    class Meta:
        model = OrderLine
        fields = ["order"]


class CustomerViewSet(viewsets.ModelViewSet):
    queryset = Customer.objects.prefetch_related("orders")
    serializer_class = CustomerSerializer
    pagination_class = NewestFirst
    lookup_field = "public_id"


class TagViewSet(viewsets.ModelViewSet):
    queryset = Tag.objects.all()
    serializer_class = TagSerializer
    pagination_class = NewestFirst


class OrderViewSet(viewsets.ModelViewSet):
    queryset = Order.objects.prefetch_related("tags", "lines")
    serializer_class = OrderSerializer
    pagination_class = NewestFirst
    filterset_class = OrderFilter


class OrderLineViewSet(viewsets.ModelViewSet):
    queryset = OrderLine.objects.all()
    serializer_class = OrderLineSerializer
    pagination_class = NewestFirst
    filterset_class = OrderLineFilter


def receipt(request: HttpRequest, pk: int) -> JsonResponse:
    order = get_object_or_404(Order, pk=pk)
    return JsonResponse({"order": str(order.pk), "placed": order.get_id_timestamp()})
